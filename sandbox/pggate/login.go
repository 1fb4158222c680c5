package pggate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Login says how to reach the server, in the terms of a dbt profile. Nothing
// else does: not PG* variables, ~/.pgpass, ~/.postgresql or the client.
type Login struct {
	Host     string // a name, an address, or a socket directory
	Port     int    // 0 means 5432
	User     string
	Password string
	Database string

	SSLMode     string // libpq's words; empty means prefer
	SSLCert     string
	SSLKey      string
	SSLRootCert string

	Role            string // as in SQL: folded to lower case unless in quotes
	SearchPath      string
	ApplicationName string
	ConnectTimeout  time.Duration // 0 means 10 s
}

var sslModes = []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}

func (l Login) validate() error {
	switch {
	case l.Host == "" || l.User == "":
		return errors.New("the Postgres login needs a host and a user; set them in the profile")
	case l.Port < 0 || l.Port > math.MaxUint16:
		return fmt.Errorf("the Postgres port %d is not between 1 and 65535", l.Port)
	case l.SSLMode != "" && !slices.Contains(sslModes, l.SSLMode):
		return fmt.Errorf("sslmode %q is not one of %s", l.SSLMode, strings.Join(sslModes, ", "))
	case l.SSLMode == "verify-ca" && l.SSLRootCert == "":
		// Against the system's roots, any public certificate for any name would pass.
		return errors.New("sslmode verify-ca needs sslrootcert; set it in the profile")
	case strings.ContainsRune(l.Host+l.User+l.Password+l.Database+l.Role+l.SearchPath+l.ApplicationName, 0):
		return errors.New("the Postgres login holds a NUL character; remove it from the profile")
	case l.SearchPath != "" && !schemaList.MatchString(l.SearchPath):
		return errors.New("search_path is not a list of schemas; separate them by commas, and put a name with spaces in double quotes")
	}
	return nil
}

func (l Login) config() (*pgconn.Config, error) {
	if l.SSLMode == "disable" {
		l.SSLCert, l.SSLKey, l.SSLRootCert = "", "", ""
	}
	// pgconn fills each key that is left out from the environment, so none is.
	settings := map[string]string{
		"host": l.Host, "port": strconv.Itoa(cmp.Or(l.Port, 5432)), "user": l.User, "dbname": l.Database,
		"password": "", "passfile": "", "connect_timeout": "0", "target_session_attrs": "any",
		"sslmode": l.SSLMode, "sslcert": l.SSLCert, "sslkey": l.SSLKey, "sslrootcert": l.SSLRootCert,
		"sslcertmode": "allow", "sslpassword": "", "sslsni": "1", "sslnegotiation": "postgres",
		"min_protocol_version": "3.0", "max_protocol_version": "3.0", "channel_binding": "prefer", "require_auth": "",
	}
	if os.Getenv("PGSERVICE") != "" {
		// A service can't be switched off, only replaced by an empty one.
		file, err := os.CreateTemp("", "dbtbox-service-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.Remove(file.Name()) }()
		_, err = file.WriteString("[none]\n")
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		settings["service"], settings["servicefile"] = "none", file.Name()
	}
	var text strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for key, value := range settings {
		fmt.Fprintf(&text, "%s='%s' ", key, escape.Replace(value))
	}
	config, err := pgconn.ParseConfig(text.String())
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // without the echo of all the settings
	}
	config.Password = l.Password
	config.ConnectTimeout = cmp.Or(l.ConnectTimeout, 10*time.Second)
	// PgBouncer turns away a login with a parameter that it does not keep for each client.
	config.RuntimeParams = map[string]string{
		"application_name": cmp.Or(l.ApplicationName, "dbt"),
		"client_encoding":  "UTF8",
	}
	return config, nil
}

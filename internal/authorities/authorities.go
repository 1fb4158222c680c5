// Package authorities reads the certificates that a container is to trust besides the public ones,
// such as those of a company's proxy. It knows nothing of what the container connects to.
package authorities

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
)

// Read returns the certificates of a PEM file. Whatever else the file holds, such as a private key,
// stays on the host.
func Read(file string) ([]byte, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the CA bundle: %w", err)
	}
	var certs []byte
	rest := bytes.TrimPrefix(data, []byte("\ufeff"))
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			break
		}
		if block.Type == "CERTIFICATE" {
			certs = append(certs, pem.EncodeToMemory(block)...)
		}
	}
	if certs == nil {
		return nil, fmt.Errorf("the CA bundle %s holds no certificate: it must be in PEM format", file)
	}
	return certs, nil
}

// Chosen returns the certificates of the file that a setting names. With no such file, it returns
// those of the files that requests' variables name, and the further variables. These are not
// dbtbox's own, so one that leads to no certificate adds none.
func Chosen(setting string, further ...string) (string, error) {
	if setting != "" {
		certs, err := Read(setting)
		return string(certs), err
	}
	files := append([]string{"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}, further...)
	for i, variable := range files {
		files[i] = os.Getenv(variable)
	}
	slices.Sort(files)
	var all []byte
	for _, file := range slices.Compact(files) {
		if certs, err := Read(file); err == nil {
			all = append(all, certs...)
		}
	}
	return string(all), nil
}

// Package config turns the operator's flags, environment and file into one validated Config.
// It never reads a project: an agent can write there. Viper stays inside it.
package config

import (
	"log/slog"
	"time"

	"github.com/dbtbox/dbtbox/internal/hostpath"
)

// Version is the version of the configuration file's format.
const Version = 1

// Config is everything that the operator decides. Its paths are absolute, with links resolved
// up to where they enter a project.
//
// The tags are the one list of settings: `key` names a setting in the file and, in upper case
// after DBTBOX_, in the environment; `default` and `help` feed the flags and the manual; and
// `is:"path"` makes a value in the file relative to that file.
type Config struct {
	Version     int           `key:"version"      default:"1"    help:"Version of the file's format."`
	ProjectDirs []string      `key:"project_dir"                 help:"The dbt project (default: DBT_PROJECT_DIR, then the working directory). A server takes several." is:"path"`
	ProfilesDir string        `key:"profiles_dir"                help:"Folder of profiles.yml (default: DBT_PROFILES_DIR, the project, then ~/.dbt)." is:"path"`
	Profile     string        `key:"profile"                     help:"The profile to use (default: DBT_PROFILE, then the one that dbt_project.yml first names)."`
	Target      string        `key:"target"                      help:"The profile's target (default: DBT_TARGET, then the profile's own default)."`
	Targets     []string      `key:"targets"                     help:"Other targets that an agent may ask for."`
	ReadTarget  string        `key:"read_target"                 help:"A target, with a role that can't write, that READ_ONLY jobs use in place of the default one. Without it or connect, they can't query warehouses other than DuckDB and Postgres."`
	Connect     bool          `key:"connect"                     help:"Let READ_ONLY jobs query a cloud warehouse with the target's own login, which a second container holds and guards. Queries cost money."`
	StateDir    string        `key:"state_dir"                   help:"Folder for caches, job records and trust pins (default: ~/.local/state/dbtbox)." is:"path"`
	EnvFile     string        `key:"env_file"                    help:"A .env file with values for the profile and for allowed variables." is:"path"`
	Timeout     time.Duration `key:"timeout"                     help:"Time limit of a job (default: 5m, or 24h for EXECUTION)."`
	Drain       time.Duration `key:"drain"        default:"10s"  help:"How long a server that is told to stop waits for its jobs before it cancels them."`
	LogLevel    slog.Level    `key:"log_level"    default:"warn" help:"debug, info, warn or error."`
	Format      string        `key:"format"       default:"text" help:"Output format: text or json."`
	AllowDirs   []string      `key:"allow_dirs"                  help:"Folders outside the project that local packages and links may lead into." is:"path"`
	DataDirs    []string      `key:"data_dirs"                   help:"Folders of data files that DuckDB jobs may read." is:"path"`
	OutputDirs  []string      `key:"output_dirs"                 help:"Folders that EXECUTION jobs on DuckDB may write files to, and that all DuckDB jobs may read." is:"path"`

	DeferTarget  string `key:"defer_target"  help:"The target that is production. READ_ONLY jobs read its relations for what their own target lacks, and never use its login."`
	BaseManifest string `key:"base_manifest" help:"Production's manifest.json, outside the project. It serves in place of defer_target, and as the base of a call that names none (default: git HEAD)." is:"path"`

	Env      Env      `key:"env"`
	Limits   Limits   `key:"limits"`
	Pool     Pool     `key:"pool"`
	Engine   Engine   `key:"engine"`
	Image    Image    `key:"image"`
	Postgres Postgres `key:"postgres"`
	Egress   Egress   `key:"egress"`
	HTTP     HTTP     `key:"http"`

	// File is the configuration file that was read, or "".
	File string `key:"-"`
	// CacheDir is dbtbox's part of the user's cache folder. Nothing is kept there.
	CacheDir string `key:"-"`
	// Links are those by which the operator named a project, with the targets that the paths above lie in.
	Links []hostpath.Link `key:"-"`
	// fileEnv holds EnvFile's values.
	fileEnv map[string]string
}

// Env says which variables jobs see.
type Env struct {
	Allow []string `key:"allow" help:"Names of environment variables that jobs may read."`
}

// Limits bound jobs and what they leave on disk.
type Limits struct {
	SQLBytes        Size    `key:"sql_bytes"        default:"1MiB"   help:"Size of a call's SQL, or of any other argument."`
	DefaultRows     int     `key:"default_rows"     default:"20"     help:"Rows in a preview that names no limit."`
	MaxRows         int     `key:"max_rows"         default:"1000"   help:"Most rows in a preview."`
	DiffModels      int     `key:"diff_models"      default:"20"     help:"Models that one diff compares."`
	ResultBytes     Size    `key:"result_bytes"     default:"48KiB"  help:"Size of a result, past which it is paged or marked as truncated."`
	OutputBytes     Size    `key:"output_bytes"     default:"16MiB"  help:"Log output of a job, past which it is stopped."`
	Memory          Size    `key:"memory"           default:"2GiB"   help:"Memory of a READ_ONLY job, its scratch space included."`
	ExecutionMemory Size    `key:"execution_memory" default:"8GiB"   help:"Memory of an EXECUTION job."`
	Scratch         Size    `key:"scratch"          default:"512MiB" help:"A job's writable, in-memory folder, where DuckDB spills."`
	CPUs            float64 `key:"cpus"             default:"4"      help:"CPUs that a job may use."`
	Processes       int64   `key:"processes"        default:"512"    help:"Processes and threads of a job."`
	Jobs            int     `key:"jobs"             default:"4"      help:"Jobs that run at once."`
	Queue           int     `key:"queue"            default:"64"     help:"Jobs that may wait their turn."`
	SnapshotFiles   int     `key:"snapshot_files"   default:"100000" help:"Files in a project's snapshot."`
	SnapshotBytes   Size    `key:"snapshot_bytes"   default:"1GiB"   help:"Size of a project's snapshot."`
	CopyBytes       Size    `key:"copy_bytes" default:"64MiB" help:"Size of a DuckDB file past which a build works on the file itself, and not on a copy."`
	CacheBytes      Size    `key:"cache_bytes"      default:"512MiB" help:"Size of the caches on disk."`
	Records         int     `key:"records"          default:"10000"  help:"Job records that are kept."`
}

// Pool sizes a server's stock of waiting containers.
type Pool struct {
	Size     int           `key:"size"   default:"3"    help:"Waiting containers for each project. 0 switches the pool off."`
	MaxSize  int           `key:"max_size" default:"8" help:"Waiting containers that a project may have for five minutes after a burst of calls."`
	Commands bool          `key:"commands" default:"true" help:"Let a running server do your own READ_ONLY commands, if it has the same settings."`
	Memory   Size          `key:"memory" default:"2GiB" help:"Memory of all waiting containers together."`
	Idle     time.Duration `key:"idle"   default:"15m"  help:"Time without a job after which a project's waiting containers are removed."`
}

// Engine says where containers run.
type Engine struct {
	Kind    string `key:"kind"    default:"docker" help:"docker, for any engine with Docker's API, or kubernetes."`
	Host    string `key:"host"    help:"Docker's address (default: DOCKER_HOST, then the usual socket)."`
	Runtime string `key:"runtime" help:"A container runtime registered with the engine, such as runsc. On Kubernetes, a RuntimeClass."`

	Namespace       string        `key:"namespace"                         help:"The namespace of the jobs' pods (default: the kubeconfig's, or dbtbox's own)."`
	ServiceAccount  string        `key:"service_account"                   help:"The ServiceAccount of the jobs' pods, for its pull secrets. No pod gets its token."`
	RequestCPUs     float64       `key:"request_cpus"     default:"0.1"    help:"CPUs that Kubernetes reserves for a job."`
	RequestMemory   Size          `key:"request_memory"   default:"256MiB" help:"Memory that Kubernetes reserves for a job."`
	ScheduleTimeout time.Duration `key:"schedule_timeout" default:"15s"    help:"How long a job's pod may wait for a node."`
}

// Postgres tunes the gateway for READ_ONLY jobs.
type Postgres struct {
	AllowFunctions []string `key:"allow_functions"                   help:"Volatile functions that READ_ONLY jobs may call."`
	MaxRows        int      `key:"max_rows"        default:"1000000" help:"Rows that one statement may return."`
	MaxBytes       Size     `key:"max_bytes"       default:"256MiB"  help:"Bytes that one statement may return."`
}

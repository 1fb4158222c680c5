// Package targetdir names the folder that stands in for a project's target folder, which no job may
// write. As in dbt's, each of a person's jobs adds its artifacts to those that are there.
package targetdir

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
)

// AssetTypes are the extensions of the files that are kept for the documentation site.
var AssetTypes = []string{".gif", ".jpeg", ".jpg", ".pdf", ".png", ".svg", ".webp"}

// Of returns a project's folder in the state folder. Its name tells projects of one name apart.
func Of(stateDir, project string) string {
	sum := sha256.Sum256([]byte(project))
	return filepath.Join(stateDir, "target", fmt.Sprintf("%.100s-%x", filepath.Base(project), sum[:4]))
}

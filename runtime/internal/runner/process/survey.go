package process

import (
	"os"

	"github.com/verge-runtime/verge/runtime/internal/cgroup"
	"github.com/verge-runtime/verge/runtime/internal/runner/ration"
)

// Survey is what this machine can enforce on tasks.
type Survey struct {
	NoSandbox error // why there can be none, or nil
	Budget    ration.Budget
	// Kernel is what the kernel enforces for a service whose control group is delegated. The monitor does the rest.
	Kernel cgroup.Controllers
}

// TakeSurvey tries a sandbox as this user, and changes nothing.
func TakeSurvey() Survey {
	s := Survey{Budget: measureLimits().budget, Kernel: cgroup.Offered()}
	d := &Driver{Sandbox: &Sandbox{}}
	defer d.Close()
	s.NoSandbox = d.TrySandbox(resolve(os.TempDir()), nil)
	return s
}

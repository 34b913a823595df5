module hmz.local/runners/js

go 1.26.0

require (
	github.com/dop251/goja v0.0.0-20261203221755-2444fb574d84
	golang.org/x/text v0.45.0
	hmz.local/sdk/plugin v0.0.0
)

require (
	github.com/dlclark/regexp2/v2 v2.11.0 // indirect
	github.com/go-sourcemap/sourcemap v2.1.3+incompatible // indirect
	github.com/google/pprof v0.0.0-20230207041349-798e818bf904 // indirect
)

replace hmz.local/sdk/plugin => ../../sdk/plugin

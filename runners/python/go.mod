module hmz.local/runners/python

go 1.26.0

require hmz.local/sdk/plugin v0.0.0

require golang.org/x/sys v0.51.0 // indirect

replace hmz.local/sdk/plugin => ../../sdk/plugin

package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"runtime"

	"github.com/tailscale/hujson"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// systemFolder holds an administrator's settings.
func systemFolder() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/QwenCode"
	}
	return "/etc/qwen-code"
}

// overSystem lays hmz's settings over an administrator's file, whose place they take.
func overSystem(file string, own object) (object, error) {
	content, err := plugin.ReadSettings(file)
	if errors.Is(err, fs.ErrNotExist) {
		return own, nil
	}
	if err == nil {
		content, err = hujson.Standardize(content) // qwen allows comments
	}
	var system object
	if err == nil {
		err = json.Unmarshal(content, &system)
	}
	if err != nil {
		return nil, failure.New(failure.Unsupported, "qwen must obey %s, which hmz cannot read: %v; have that file mended", file, err)
	}
	return merge(system, own), nil
}

// merge joins objects and lists. Of any other two values, over's wins.
func merge(under, over object) object {
	for name, value := range under {
		switch own := over[name].(type) {
		case object:
			inner, _ := value.(object)
			merge(inner, own)
		case []string:
			list, _ := value.([]any)
			for _, item := range own {
				list = append(list, item)
			}
			over[name] = list
		default:
			if _, set := over[name]; !set {
				over[name] = value
			}
		}
	}
	return over
}

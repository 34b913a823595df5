package main

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"runtime"

	"github.com/tailscale/hujson"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

type object = map[string]any

func command(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Command, error) {
	all, err := overSystem(systemFolder()+"/settings.json", settings(spec))
	if err != nil {
		return plugin.Command{}, err
	}
	content, _ := json.Marshal(all) // strings, numbers and booleans
	file, err := host.WriteScratch(ctx, "settings.json", content)
	start := plugin.Command{
		Args: []string{"--acp", "--approval-mode=yolo", "--chat-recording"},
		Env: map[string]string{
			"QWEN_CODE_SYSTEM_SETTINGS_PATH": file,
			"QWEN_CODE_SYSTEM_DEFAULTS_PATH": systemFolder() + "/system-defaults.json",
			"QWEN_RUNTIME_DIR":               spec.Home, // where the log is sought
			"QWEN_CODE_DISABLE_CRON":         "1",       // a scheduled task would start a turn of its own
			"QWEN_CODE_NO_RELAUNCH":          "true",    // spares one start of node
		},
	}
	if spec.Model != "" {
		start.Args = append(start.Args, "--model="+spec.Model)
		start.Env["OPENAI_MODEL"] = spec.Model // without it, qwen overlooks an exported key
	}
	if spec.Endpoint.URL != "" {
		start.Env[openAIURL], start.Env[openAIKey] = spec.Endpoint.URL+"/v1", spec.Endpoint.Token
	}
	if base := alibabasBase(spec); base != "" {
		start.Env[alibabaURL] = base
	}
	if spec.Fenced {
		start.Env["QWEN_SANDBOX"] = "false"
	}
	if len(spec.MCP) > 0 {
		start.Env["QWEN_CODE_LEGACY_MCP_BLOCKING"] = "1"            // or the first turn may lack the tools
		start.Env["QWEN_CODE_MCP_TOOL_IDLE_TIMEOUT_MS"] = "3600000" // the most that qwen allows
	}
	return start, err
}

// settings returns hmz's settings for qwen, which outrank the user's and the project's.
func settings(spec plugin.Spec) object {
	// The HTTP client's retries leave no trace. qwen's own remain, and each is in its log.
	model := object{"generationConfig": object{"maxRetries": 0}}
	if spec.Effort != "" {
		model["reasoningEffort"] = spec.Effort
	}
	all := object{
		"$version": 4,
		"model":    model,
		"general":  object{"enableAutoUpdate": false},
		"privacy":  object{"usageStatisticsEnabled": false},          // an offline fence would report each upload
		"tools":    object{"exclude": []string{"ask_user_question"}}, // added to the user's
		// Each of these asks the model again after a turn has ended.
		"memory": object{"enableManagedAutoMemory": false, "enableManagedAutoDream": false, "enableAutoSkill": false},
		"ui":     object{"enableFollowupSuggestions": false},
	}
	if auth := authType(spec); auth != "" {
		// A provider in the settings outranks both variables and arguments. Only null
		// removes it: qwen merges objects.
		all["modelProviders"] = nil
		model["name"] = ""
		all["security"] = object{"auth": object{"selectedType": auth}}
		for _, other := range []string{"fastModel", "advisorModel", "visionModel", "compactionModel", "modelFallbacks"} {
			all[other] = ""
		}
	}
	return all
}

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

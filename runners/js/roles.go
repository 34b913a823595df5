package main

import (
	"encoding/json"
	"strings"

	"hmz.local/sdk/plugin/runner"
)

// roles gives each job to one of the agents that the user has named.
type roles struct {
	call   *runner.Call
	filled map[string]*runner.Tagged
}

// choose returns the role for a model, and the model to wish for if no role stands for it.
func (r *roles) choose(model string) (role, wish string) {
	for _, name := range modelRoles {
		if strings.Contains(strings.ToLower(model), name) && r.filled[name] != nil {
			return name, ""
		}
	}
	if model == "inherit" {
		return workerRole, ""
	}
	return workerRole, model
}

// turn takes the job's turn in an environment, or in the workspace if env is 0.
func (r *roles) turn(j *job, env int64, done func(*answer, *runner.Error)) {
	turn := runner.Method{Object: r.filled[j.role].ID, Name: "turn", Key: j.label, Args: []any{j.text()}, Kwargs: map[string]any{}, Where: j.where, Work: j.number}
	if j.schema != nil {
		turn.Kwargs["schema"] = untagged(j.schema)
	}
	if j.model != "" {
		turn.Kwargs["model"] = j.model
	}
	if j.effort != "" {
		turn.Kwargs["effort"] = j.effort
	}
	if env != 0 {
		turn.Kwargs["env"] = runner.Object(env)
	}
	if !j.readOnly {
		request(r.call, turn, done)
		return
	}
	derive := runner.Method{Object: turn.Object, Name: "derive", Kwargs: map[string]any{"local": "read"}, Where: j.where}
	request(r.call, derive, func(reader *runner.Tagged, fault *runner.Error) {
		if fault != nil {
			done(nil, fault)
			return
		}
		turn.Object = reader.ID
		request(r.call, turn, done)
	})
}

// request calls a method of hmz's, and decodes its result.
func request[T any](call *runner.Call, method runner.Method, then func(*T, *runner.Error)) {
	call.Request(method, func(value json.RawMessage, fault *runner.Error) {
		result := new(T)
		if fault == nil && len(value) > 0 {
			if err := json.Unmarshal(plain(value), result); err != nil {
				fault = scriptError("the runner cannot read the result of " + method.Name + ": " + err.Error())
			}
		}
		then(result, fault)
	})
}

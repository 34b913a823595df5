package known

// FastFactors says how many times as much a model's fast tier costs, where that is not twice.
func FastFactors() map[string]float64 {
	return map[string]float64{"claude-opus-4-6": 6, "claude-opus-4-7": 6, "gpt-5.5": 2.5}
}

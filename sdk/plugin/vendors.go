package plugin

// A Vendor is a provider that many CLIs know, and whose API the gateway can meter.
type Vendor struct {
	Name string   // as those CLIs call it
	URL  string   // with the API's version
	Keys []string // the variables from which they take its key
	// Moved is the variable with which some of them take another URL for it.
	Moved string
}

// Vendors returns every [Vendor] that hmz knows.
func Vendors() []Vendor {
	return []Vendor{
		{"anthropic", "https://api.anthropic.com/v1", []string{"ANTHROPIC_API_KEY"}, "ANTHROPIC_BASE_URL"},
		{"openai", "https://api.openai.com/v1", []string{"OPENAI_API_KEY"}, "OPENAI_BASE_URL"},
		{"google", "https://generativelanguage.googleapis.com/v1beta", []string{"GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"}, "GOOGLE_GEMINI_BASE_URL"},
		{"xai", "https://api.x.ai/v1", []string{"XAI_API_KEY"}, "XAI_BASE_URL"},
		{"openrouter", "https://openrouter.ai/api/v1", []string{"OPENROUTER_API_KEY"}, "OPENROUTER_BASE_URL"},
		{"deepseek", "https://api.deepseek.com", []string{"DEEPSEEK_API_KEY"}, "DEEPSEEK_BASE_URL"},
		{"groq", "https://api.groq.com/openai/v1", []string{"GROQ_API_KEY"}, "GROQ_BASE_URL"},
		{"mistral", "https://api.mistral.ai/v1", []string{"MISTRAL_API_KEY"}, "MISTRAL_BASE_URL"},
	}
}

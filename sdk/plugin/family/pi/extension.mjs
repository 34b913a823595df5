// hmz loads this into the CLI, so that none of the user's files has to change.
// In HMZ_PI, url, key and api are the names of variables.
import { realpathSync } from "node:fs";

const vendors = ["openai", "anthropic", "google", "deepseek", "xai", "mistral", "groq", "openrouter"];

// The CLI's own catalogue has the limits of a vendor's model, whoever serves it.
async function lookUp(id) {
  const { getModels } = await import("@earendil-works/pi-ai");
  return vendors.flatMap((vendor) => getModels(vendor)).find((model) => model.id === id);
}

export default async function (cli) {
  const { workdir, url, key, api, model, thinks } = JSON.parse(process.env.HMZ_PI);
  if (realpathSync(process.cwd()) !== realpathSync(workdir)) {
    console.error(`Session found in different project: ${process.cwd()}`); // as pi says it
    process.exit(1);
  }
  if (!url) return;

  const known = await lookUp(model).catch(() => undefined);
  cli.registerProvider("hmz", {
    baseUrl: process.env[url],
    apiKey: key,
    api: api ? process.env[api] : "openai-completions",
    models: [{
      id: model,
      name: model,
      reasoning: thinks || (known?.reasoning ?? false),
      input: known?.input ?? ["text"],
      contextWindow: known?.contextWindow ?? 128000,
      maxTokens: known?.maxTokens ?? 16384,
      cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
      // Servers other than OpenAI's often refuse these two.
      compat: api ? undefined : { supportsDeveloperRole: false, supportsStore: false },
    }],
  });
}

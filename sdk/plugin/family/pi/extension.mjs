// hmz loads this into the CLI, so that none of the user's files has to change.
// In HMZ_PI, url, key and api are the names of variables.
import { realpathSync, writeSync } from "node:fs";
import { getModels } from "@earendil-works/pi-ai";

const vendors = ["openai", "anthropic", "google", "deepseek", "xai", "mistral", "groq", "openrouter"];

// relay sends the requests for a vendor to hmz's gateway, which has its key. The CLI keeps
// the vendor's own address, by which it chooses such things as its cache marks.
function relay(pairs) {
  if (pairs.length === 0) return;
  const direct = globalThis.fetch;
  globalThis.fetch = Object.assign((input, options) => {
    const address = String(input.url ?? input);
    const pair = pairs.find(([vendor]) => address.startsWith(vendor + "/"));
    if (pair || pairs.some(([, gateway]) => gateway === options?.proxy)) {
      options = { ...options, proxy: undefined }; // omp's option, which bun would use for the loopback too
    }
    if (!pair) return direct(input, options);
    const moved = pair[1] + address.slice(pair[0].length);
    return direct(input.url ? new Request(moved, input) : moved, options);
  }, direct);
}

export default function (cli) {
  const { workdir, unsupported, relays, url, key, api, model, thinks } = JSON.parse(process.env.HMZ_PI);
  if (realpathSync(process.cwd()) !== realpathSync(workdir)) {
    writeSync(2, `Session found in different project: ${process.cwd()}\n`); // as pi says it
    process.kill(process.pid, "SIGKILL"); // omp does not let an extension exit
  }
  const moved = unsupported.find((name) => process.env[name]);
  if (moved) {
    writeSync(2, `${moved} moves the CLI's home to one that hmz does not guard; unset it, and adopt that folder with \`hmz account add --home\`\n`);
    process.kill(process.pid, "SIGKILL");
  }
  relay(Object.entries(relays));
  if (!url) return;

  // The CLI's own catalogue has the limits of a vendor's model, whoever serves it.
  const known = vendors.flatMap((vendor) => getModels(vendor)).find(({ id }) => id === model);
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

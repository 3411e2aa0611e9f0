import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command } from "commander";
import { stringify } from "yaml";
import manifest from "../package.json" with { type: "json" };
import { messageOf } from "../src/runtime/redact.ts";

/** Writes a clusterctl repository for each overlay, and a clusterctl configuration that lists them. */

const DEPLOY = import.meta.dirname;
const COMPONENTS = "infrastructure-components.yaml";

function yamlFilesIn(folder: string): [name: string, text: string][] {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names
    .filter((name) => name.endsWith(".yaml"))
    .map((name) => [name, readFileSync(join(folder, name), "utf8")]);
}

/** Each file of `additions` makes a flavor: the default template, and that file's objects. */
function templatesOf(cloud: string): Map<string, string> {
  const folder = join(DEPLOY, cloud, "templates");
  const templates = new Map(yamlFilesIn(folder));
  for (const [name, text] of yamlFilesIn(join(folder, "additions"))) {
    const whole = `${templates.get("cluster-template.yaml")}---\n${text}`;
    templates.set(`cluster-template-${name}`, whole);
  }
  return templates;
}

function metadata(): string {
  const [major, minor] = manifest.version.split(".").map(Number);
  return stringify({
    apiVersion: "clusterctl.cluster.x-k8s.io/v1alpha3",
    kind: "Metadata",
    releaseSeries: [{ major, minor, contract: "v1beta2" }],
  });
}

function writeRepository(overlay: string, out: string, image: string): object {
  const components = execFileSync("kustomize", ["build", overlay], {
    encoding: "utf8",
    maxBuffer: Infinity,
  }).replace(/(?<=^\s*image: )keelson$/m, () => image);
  const [, cloud] =
    /cluster\.x-k8s\.io\/provider: infrastructure-keelson-(\w+)/.exec(components) ?? [];
  if (cloud === undefined) throw new Error(`${overlay} is not built on one of Keelson's overlays`);

  const folder = resolve(out, `infrastructure-keelson-${cloud}`, `v${manifest.version}`);
  mkdirSync(folder, { recursive: true });
  const files = templatesOf(cloud).set(COMPONENTS, components).set("metadata.yaml", metadata());
  for (const [name, text] of files) writeFileSync(join(folder, name), text);
  process.stdout.write(`${folder}\n`);
  return {
    name: `keelson-${cloud}`,
    type: "InfrastructureProvider",
    url: join(folder, COMPONENTS),
  };
}

const clouds = readdirSync(DEPLOY).filter((name) => existsSync(join(DEPLOY, name, "templates")));
const command = new Command("npm run release --")
  .argument("[overlays...]", `kustomize folders (default: deploy/{${clouds.join()}})`)
  .option("--out <folder>", "where to write", "release")
  .option("--image <name>", "the manager's image", "${KEELSON_IMAGE}")
  .parse();
const { out, image } = command.opts<{ out: string; image: string }>();
const overlays = command.args.length > 0 ? command.args : clouds.map((name) => join(DEPLOY, name));
try {
  const providers = overlays.map((overlay) => writeRepository(overlay, out, image));
  writeFileSync(join(out, "clusterctl.yaml"), stringify({ providers }));
} catch (error) {
  const missing = (error as NodeJS.ErrnoException).syscall === "spawnSync kustomize";
  command.error(missing ? "kustomize is not on PATH" : messageOf(error));
}

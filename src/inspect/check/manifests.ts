import * as yaml from "yaml";
import type { KubeObject } from "../../kube/objects.ts";
import { printable } from "../terminal.ts";
import { formatPath, groupOf, isMap, type Path, valueAt } from "../values.ts";
import { readSources, type Source } from "./sources.ts";
import { unfilled } from "./variables.ts";

/** Something wrong with an object. */
export interface Fault {
  path: Path;
  problem: string;
  mend: string;
  /** It may be as intended, and fails no check. */
  warning?: boolean;
}

/** A fault, and where it is. */
export interface Problem {
  severity: "error" | "warning";
  file: string;
  line: number;
  object?: string;
  path?: string;
  problem: string;
  mend: string;
}

export interface Manifest {
  object: KubeObject & { apiVersion: string; kind: string; spec?: unknown };
  group: string;
  locate(fault: Fault): Problem;
}

export interface Parsed {
  manifests: Manifest[];
  problems: Problem[];
}

const MAX_ALIASES = 100;
const WITH_EXPONENT = /^[-+]?(\.\d+|\d+(\.\d*)?)[eE][-+]?\d+$/;

/** As kubectl reads YAML: by version 1.1, in which a bare `no` is false, but times stay text. */
const KUBERNETES_YAML: yaml.DocumentOptions & yaml.ParseOptions & yaml.SchemaOptions = {
  version: "1.1",
  customTags: (tags) =>
    tags.flatMap((tag): yaml.Tags => {
      if (typeof tag === "string") return [tag];
      if (tag.tag.endsWith("timestamp") || tag.format === "TIME") return [];
      // The library would take `e2`, a family of machine types, for a number.
      return [tag.format === "EXP" ? ({ ...tag, test: WITH_EXPONENT } as yaml.ScalarTag) : tag];
    }),
  // A pretty error quotes the file, which may hold a Secret.
  prettyErrors: false,
  logLevel: "error",
};

/** Where the field is written or, if it is not, the nearest one around it. */
function offsetOf(document: yaml.Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    if (yaml.isAlias(node)) node = node.resolve(document);
    const pair = yaml.isMap(node)
      ? node.items.find(({ key }) => yaml.isScalar(key) && String(key.value) === step)
      : undefined;
    node = yaml.isSeq(node) ? node.items[Number(step)] : pair?.value;
    const written = pair?.key ?? node;
    if (!yaml.isNode(written)) break;
    offset = written.range?.[0] ?? offset;
  }
  return offset;
}

function faultOfHeader(value: unknown): Fault | undefined {
  if (!isMap(value)) {
    const mend = "write one with apiVersion, kind and metadata, or a List of them";
    return { path: [], problem: "this is not a Kubernetes object", mend };
  }
  const missing = ["apiVersion", "kind"].find((name) => typeof value[name] !== "string");
  return missing ? { path: [missing], problem: "is required", mend: "add it" } : undefined;
}

function unpack(value: unknown, at: Path, place: (path: Path) => Problem, into: Parsed): void {
  const { kind, apiVersion, items, metadata } = isMap(value) ? value : ({} as never);
  if (typeof kind === "string" && kind.endsWith("List") && Array.isArray(items)) {
    // The API server leaves these out of the items of a typed list.
    const implied = kind === "List" ? {} : { apiVersion, kind: kind.replace(/List$/, "") };
    for (const [index, item] of items.entries()) {
      unpack(isMap(item) ? { ...implied, ...item } : item, [...at, "items", index], place, into);
    }
    return;
  }
  const name = [kind, valueAt(metadata, ["name"])].filter((part) => typeof part === "string");
  const locate = ({ path, problem, mend, warning }: Fault): Problem => ({
    ...place([...at, ...path]),
    severity: warning ? "warning" : "error",
    object: printable(name.join(" ")) || undefined,
    path: printable(formatPath(path)) || undefined,
    problem: printable(problem),
    mend: printable(mend),
  });
  const fault = faultOfHeader(value);
  if (fault) return void into.problems.push(locate(fault));
  const object = value as Manifest["object"];
  if (!isMap(metadata)) object.metadata = { name: "" };
  into.manifests.push({ object, group: groupOf(object.apiVersion), locate });
}

function parseSource({ file, text: saved }: Source, into: Parsed): void {
  const text = saved.replace(/\r\n?/g, "\n");
  const lineCounter = new yaml.LineCounter();
  const problemAt = (offset: number, problem = "", mend = ""): Problem => {
    const line = lineCounter.linePos(offset).line || 1;
    return { severity: "error", file, line, problem: printable(problem), mend };
  };
  for (const document of yaml.parseAllDocuments(text, { ...KUBERNETES_YAML, lineCounter })) {
    const [error] = document.errors;
    if (error) {
      const [offset] = error.pos;
      const { line } = lineCounter.linePos(offset);
      const written = text.slice(...lineCounter.lineStarts.slice(line - 1, line + 1));
      const { problem, mend } = unfilled(written) ?? {
        // What follows a colon is quoted from the file.
        problem: `this is not YAML or JSON: ${error.message.split(": ")[0]}`,
        mend: written.includes("\u00a0")
          ? "put a plain space in place of each no-break space"
          : "look at the indentation and the quoting here",
      };
      into.problems.push(problemAt(offset, problem, mend));
      continue;
    }
    let value: unknown;
    try {
      value = JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: MAX_ALIASES })));
    } catch {
      const problem = `an alias has no anchor, holds itself, or expands over ${MAX_ALIASES} times`;
      into.problems.push(problemAt(offsetOf(document, []), problem, "write the values out"));
      continue;
    }
    if (value !== null) unpack(value, [], (path) => problemAt(offsetOf(document, path)), into);
  }
}

/** Takes the objects out of documents and Lists. Empty documents are passed over. */
export function parseManifests(sources: readonly Source[]): Parsed {
  const parsed: Parsed = { manifests: [], problems: [] };
  for (const source of sources) parseSource(source, parsed);
  return parsed;
}

/** No object at all is an error: it is what a pipe holds when the command before it has failed. */
export async function readManifests(paths: readonly string[], recursive = false): Promise<Parsed> {
  const parsed = parseManifests(await readSources(paths, recursive));
  if (parsed.manifests.length + parsed.problems.length > 0) return parsed;
  throw new Error(`there is no object in ${paths.join(", ").replace(/^-$/, "standard input")}`);
}

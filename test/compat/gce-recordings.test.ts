import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { addImage, addProject } from "../sandbox/gcp/catalog.ts";
import { GceEmulator, PROJECT } from "../sandbox/gcp/emulator.ts";
import { ManualClock } from "../sandbox/manual-clock.ts";
import { upstreamText } from "./upstream.ts";

/** Sends requests that Compute Engine once answered to the emulator, and compares the replies. */

interface Exchange {
  method: string;
  path: string;
  body: any;
  status: number;
  /** Undefined where the recording has had it removed. */
  reply: any;
}

const normalised = (file: string) =>
  upstreamText(`gce-recordings/${file}`)
    .replaceAll("/compute/beta/", "/compute/v1/")
    .replace(/example-project|\$\{projectId\}/g, PROJECT)
    .replaceAll("${uniqueId}", "x");

const pathIn = (url: string) => url.slice(url.indexOf("projects/")).replace(/\?.*/, "");
const json = (text = "") => (/^\s*\{/.test(text) ? JSON.parse(text) : undefined);

function cassette(file: string): Exchange[] {
  return parse(normalised(file)).interactions.map(({ request, response }: any) => ({
    method: request.method,
    path: pathIn(request.url),
    body: json(request.body),
    status: response.code,
    reply: json(response.body),
  }));
}

function log(file: string): Exchange[] {
  return normalised(file)
    .split(/\n---\n/)
    .map((text) => {
      const [request = "", status, response = ""] = text.split(/^(\d{3}) [A-Z].*$/m);
      const [method = "", url = ""] = request.trim().split(/\s/);
      const bodyOf = (part: string) => json(/^\{[\s\S]*/m.exec(part)?.[0]);
      return {
        method,
        path: pathIn(url),
        body: bodyOf(request),
        status: Number(status),
        reply: bodyOf(response),
      };
    });
}

/** Where a request has an id or a placeholder for a name, its reply has the name. */
function named({ path, reply }: Exchange) {
  const link = reply?.targetLink ?? reply?.selfLink ?? /'(.*)'/.exec(reply?.error?.message)?.[1];
  return path.replace(/\$\{\w+\}|(?<=\/)\d{10,}/, () => link.split("/").at(-1));
}

/** These differ from one run to the next, so only their type is compared. */
const VOLATILE =
  /\.(id|targetId|user|\w*[fF]ingerprint|\w+Time(stamp)?|address|IPAddress|networkIP|cpuPlatform)$|operation\.(name|selfLink)$/;

/** Adds each path at which the replies differ, or that only the real one has. */
function compare(
  ours: any,
  real: any,
  path: string,
  found: Record<"wrong" | "lacking", Set<string>>,
) {
  if (typeof ours === "object" && typeof real === "object") {
    for (const key of new Set([...Object.keys(ours), ...Object.keys(real)]))
      compare(ours[key], real[key], Array.isArray(real) ? path : `${path}.${key}`, found);
  } else if (ours === undefined) found.lacking.add(path);
  else if (VOLATILE.test(path) ? typeof ours !== typeof real : ours !== real)
    found.wrong.add(`${path}: ${JSON.stringify(ours)}, not ${JSON.stringify(real)}`);
}

async function replay(exchanges: Exchange[]) {
  const clock = new ManualClock();
  const gce = await new GceEmulator(clock).start();
  onTestFinished(() => gce.stop());
  gce.perform("POST", "global/networks", { name: "default", autoCreateSubnetworks: true });
  addProject(gce.state, "debian-cloud");
  addImage(gce.state, "debian-cloud", "debian-11-bullseye", "debian-11");
  const found = { wrong: new Set<string>(), lacking: new Set<string>() };
  const operations = new Map<string, string>();

  for (const exchange of exchanges) {
    const { method, body, status, reply: real } = exchange;
    const polling = exchange.path.includes("/operations/");
    const operation = `${real?.operationType} ${real?.targetLink}`;
    const path = polling ? operations.get(operation) : named(exchange);
    // An operation of something that is left out, or a poll that came before its end.
    if (!path || (polling && real.status !== "DONE")) continue;
    if (polling) await clock.sleep(60_000);
    if (body?.labelFingerprint)
      body.labelFingerprint = gce.ask("GET", path.replace("/setLabels", "")).labelFingerprint;
    // Identity-Aware Proxy is not emulated.
    delete body?.iap;
    if (body?.IPAddress) body.IPAddress = gce.all("addresses")[0].address;
    const response = await fetch(`${gce.url}/compute/v1/${path}`, {
      method,
      ...(body && { body: JSON.stringify(body) }),
    });
    const ours: any = await response.json();
    expect(response.status, `${method} ${path}: ${ours.error?.message}`).toBe(status);
    if (ours.targetLink) operations.set(operation, pathIn(ours.selfLink));
    if (real) compare(ours, real, real.kind?.replace("compute#", "") ?? "reply", found);
  }
  return { wrong: [...found.wrong], lacking: [...found.lacking].toSorted() };
}

test("a TCP proxy balancer is built, relabelled, retargeted and deleted as recorded", async () => {
  const exchanges = log("tcp-proxy-forwarding-rule.log");
  expect(exchanges.length).toBeGreaterThan(40);
  const lacking = ["backendService.enableCDN", "backendService.iap"];
  expect(await replay(exchanges)).toEqual({ wrong: [], lacking });
});

test("a health check and a backend service are as recorded, and the check is in use until then", async () => {
  // HTTP proxies are not emulated, nor the URL map that kept the backend service in use.
  const exchanges = cassette("load-balancer.cassette.yaml").filter(
    ({ path, status }) =>
      /healthChecks|operations/.test(path) || (/backendServices/.test(path) && status !== 400),
  );
  expect(exchanges.filter(({ status }) => status === 400)).not.toEqual([]);
  const lacking = ["backendService.iap", "backendService.usedBy"];
  expect(await replay(exchanges)).toEqual({ wrong: [], lacking });
});

test("a template and instances are as recorded", async () => {
  const exchanges = cassette("instances-templates.cassette.yaml").filter(({ path }) =>
    /\/(instances|instanceTemplates|operations)\b/.test(path),
  );
  // The recorded VMs took these two from the template, by a parameter that is not emulated.
  const { networkInterfaces, machineType } = exchanges.find(({ body }) => body?.properties)!.body
    .properties;
  for (const { path, body } of exchanges) {
    if (!path.endsWith("/instances")) continue;
    Object.assign(body, {
      networkInterfaces,
      machineType: `zones/us-central1-a/machineTypes/${machineType}`,
    });
  }
  // Disks are no resources of their own here, and nothing is inherited from an image.
  const lacking = `disks.architecture disks.guestOsFeatures disks.licenses disks.source
    resourceStatus satisfiesPzi shieldedInstanceConfig shieldedInstanceIntegrityPolicy
    shieldedVmConfig shieldedVmIntegrityPolicy`
    .split(/\s+/)
    .map((field) => `instance.${field}`);
  expect(await replay(exchanges)).toEqual({ wrong: [], lacking });
});

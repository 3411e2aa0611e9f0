import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { GceEmulator, IMAGE } from "../sandbox/gcp/emulator.ts";
import { poolMembers } from "../sandbox/gcp/views.ts";
import { ManualClock } from "../sandbox/manual-clock.ts";
import { protoFaults } from "../support/gcp-protos.ts";

/** The rules that the provider's tests lean on. Each would let a bug through if it were lax. */

const ZONE = "zones/us-east4-a";
const network = "global/networks/net";
const PROPERTIES = {
  disks: [{ boot: true, initializeParams: { sourceImage: IMAGE } }],
  networkInterfaces: [{ network }],
};
const vm = (name: string, more: object = {}) => ({
  name,
  machineType: `${ZONE}/machineTypes/e2-medium`,
  ...PROPERTIES,
  ...more,
});

function project() {
  const clock = new ManualClock();
  const gce = new GceEmulator(clock);
  gce.perform("POST", "global/networks", { name: "net", autoCreateSubnetworks: true });
  const refusal = (...call: Parameters<typeof gce.ask>) => {
    try {
      return gce.ask(...call);
    } catch (error: any) {
      return `${error.status} ${error.reason}`;
    }
  };
  return { gce, clock, refusal };
}

test("a write is an operation, run once for each requestId, and its failure comes at the end", async () => {
  const { gce, clock, refusal } = project();
  gce.state.quotas.CPUS = 1;
  const insert = (id: string) => refusal("POST", `${ZONE}/instances?requestId=${id}`, vm("a"));
  const id = randomUUID();
  const { selfLink, status } = insert(id);
  expect([status, insert(id).selfLink, gce.vm("a").status]).toEqual([
    "RUNNING",
    selfLink,
    "PROVISIONING",
  ]);
  expect([insert(randomUUID()), insert("7")]).toEqual(["409 alreadyExists", "400 invalid"]);
  expect(refusal("DELETE", `${ZONE}/instances/a`)).toBe("400 resourceNotReady");

  await clock.sleep(10_000);
  const failed = {
    status: "DONE",
    httpErrorStatusCode: 403,
    error: { errors: [{ code: "QUOTA_EXCEEDED" }] },
  };
  expect(insert(id)).toMatchObject(failed);
  expect(refusal("GET", `${ZONE}/instances/a`)).toBe("404 notFound");
});

test("names, labels, metadata, fingerprints and resources in use are enforced", () => {
  const { gce, refusal } = project();
  const large = { items: [{ key: "a", value: "x".repeat(262_145) }] };
  gce.perform("POST", `${ZONE}/instances`, vm("a"));
  expect([
    refusal("POST", `${ZONE}/instances`, vm("A.b")),
    refusal("POST", `${ZONE}/instances`, vm("b", { labels: { Team: "x" } })),
    refusal("POST", `${ZONE}/instances`, vm("b", { metadata: large })),
    refusal("POST", `${ZONE}/instances/a/setLabels`, { labelFingerprint: "stale" }),
    refusal("DELETE", "regions/us-east4/subnetworks/net"),
  ]).toEqual([
    "400 invalid",
    "400 invalid",
    "413 fieldSizeTooLarge",
    "412 conditionNotMet",
    "400 resourceInUseByAnotherResource",
  ]);
  expect(() => gce.perform("DELETE", network)).toThrow("is already being used by");
});

test("of two writes that bear the same fingerprint, only the first takes effect", async () => {
  const { gce, clock } = project();
  gce.perform("POST", `${ZONE}/instances`, vm("a"));
  const { fingerprint } = gce.vm("a").tags;
  const operations = ["first", "second"].map((tag) =>
    gce.ask("POST", `${ZONE}/instances/a/setTags`, { fingerprint, items: [tag] }),
  );
  await clock.sleep(10_000);
  const ended = operations.map(({ selfLink }) => gce.ask("GET", selfLink));
  expect(ended.map(({ httpErrorStatusCode }) => httpErrorStatusCode)).toEqual([undefined, 412]);
  expect(gce.vm("a").tags.items).toEqual(["first"]);
});

test("lists are paged and filtered", () => {
  const { gce, refusal } = project();
  for (const name of ["c", "ab", "a"])
    gce.perform("POST", `${ZONE}/instances`, vm(name, { labels: { initial: name[0] } }));
  const list = (query: string) => refusal("GET", `${ZONE}/instances?${query}`);
  const names = (query: string) => list(query).items?.map(({ name }: any) => name);
  expect(names("maxResults=2")).toEqual(["a", "ab"]);
  expect(names(`pageToken=${list("maxResults=2").nextPageToken}`)).toEqual(["c"]);
  expect(
    ["labels.initial = a", "name eq a", "name eq z.*"].map((f) => names(`filter=${f}`)),
  ).toEqual([["a", "ab"], ["a"], undefined]);
  expect(list("filter=(name eq a) (status = RUNNING)")).toBe("400 invalid");
});

test("a VM belongs to one balanced group", () => {
  const { gce } = project();
  gce.perform("POST", `${ZONE}/instances`, vm("a"));
  gce.perform("POST", "global/healthChecks", {
    name: "h",
    type: "TCP",
    tcpHealthCheck: { port: 1 },
  });
  const balance = (name: string) => {
    gce.perform("POST", `${ZONE}/instanceGroups`, { name });
    const backends = [{ group: `${ZONE}/instanceGroups/${name}` }];
    gce.perform("POST", "global/backendServices", {
      name,
      backends,
      healthChecks: ["global/healthChecks/h"],
    });
    const instances = [{ instance: `${ZONE}/instances/a` }];
    gce.perform("POST", `${ZONE}/instanceGroups/${name}/addInstances`, { instances });
  };
  balance("one");
  expect(() => balance("two")).toThrow("at most one load-balanced instance group");
});

test.each([
  ["the defaults", {}, ["old"]],
  ["forceUpdateOnRepair", { instanceLifecyclePolicy: { forceUpdateOnRepair: "YES" } }, ["new"]],
  ["PROACTIVE", { updatePolicy: { type: "PROACTIVE" } }, ["new", "new"]],
])("a group with %s, given a new template and then a preemption", async (_, policy, boots) => {
  const { gce, clock } = project();
  const templates = ["old", "new"].map((name) => {
    const metadata = { items: [{ key: "user-data", value: name }] };
    const properties = { ...PROPERTIES, machineType: "e2-medium", metadata };
    gce.perform("POST", "global/instanceTemplates", { name, properties });
    return { instanceTemplate: `global/instanceTemplates/${name}` };
  });
  const groups = `${ZONE}/instanceGroupManagers`;
  gce.perform("POST", groups, {
    name: "g",
    baseInstanceName: "g",
    targetSize: 1,
    ...templates[0],
    ...policy,
  });
  gce.perform("PATCH", `${groups}/g`, { versions: [templates[1]] });
  gce.preempt(poolMembers(gce, "g")[0]!);
  await clock.sleep(60_000);
  gce.state.catchUp();
  expect(gce.state.boots.map(({ userData }) => userData)).toEqual(["old", ...boots]);
});

test("the check against the SDK's protos finds unknown fields, wrong types and unknown values", () => {
  const call = { httpMethod: "GET", url: `projects/p/${ZONE}/instances/a` };
  expect(protoFaults(call, { name: "a", colour: 1, id: 7, status: "UP", disks: {} })).toHaveLength(
    4,
  );
});

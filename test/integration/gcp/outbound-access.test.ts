import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { POLL_MS } from "../../../src/controllers/shared/scope.ts";
import { ROUTING_MAX_AGE_MS } from "../../../src/provider-sdk/outbound-access.ts";
import { events } from "../../../src/runtime/events.ts";
import { IMAGE, PROJECT, REGION } from "../../sandbox/gcp/emulator.ts";
import { GceError } from "../../sandbox/gcp/errors.ts";
import { SHIPPED_ROLE } from "../../sandbox/gcp/role.ts";
import {
  CLUSTER,
  gcpCluster,
  gcpMachine,
  gcpMachinePool,
  gcpWorld,
  VM,
} from "../../support/gcp-world.ts";
import { explained } from "../../support/tools.ts";

const TYPE = "OutboundAccess";
const network = "global/networks/default";
const NEXT_READING_MS = ROUTING_MAX_AGE_MS + POLL_MS;

/** A project as Google makes it, whose network `default` has no NAT. */
async function newProject() {
  const setting = await gcpWorld();
  setting.gce.perform("POST", "global/networks", { name: "default", autoCreateSubnetworks: true });
  const accessOf = (name: string) => setting.world.condition(gcpMachine, name, TYPE);
  const launch = async (name: string, more: object = {}) => {
    await setting.world.addMachine(name, { ...VM, ...more });
    await setting.world.untilReady(gcpMachine, name);
  };
  return { ...setting, accessOf, launch };
}

async function onDefaultNetwork() {
  const setting = await newProject();
  await setting.world.addCluster({ ...CLUSTER, network: { name: "default" } });
  await setting.world.untilReady(gcpCluster, "demo");
  return setting;
}

/** With the required variables and no other. */
function generated(file: string) {
  const required: Record<string, string> = {
    GCP_PROJECT: PROJECT,
    GCP_REGION: REGION,
    IMAGE_ID: IMAGE,
  };
  const text = readFileSync(`deploy/gcp/templates/${file}.yaml`, "utf8")
    .replaceAll("${CLUSTER_NAME}", "demo")
    .replace(/\$\{(\w+)(?::=([^}]*))?\}/g, (_, name, usual) => usual ?? required[name] ?? "1");
  return parseAllDocuments(text).map((document) => document.toJS());
}

test("the templates' defaults give a cluster a network of its own, with a NAT", async () => {
  const { world, gce, record, accessOf, launch } = await newProject();
  const { spec } = generated("cluster-template").find(({ kind }) => kind === "GCPCluster");
  const [{ spec: fromClass }] = generated("cluster-template-topology");
  expect(fromClass.topology.variables).toContainEqual({ name: "networkName", value: "demo" });

  const { calls } = record();
  await world.addCluster(spec);
  await launch("worker");
  expect(gce.all("routers")).toMatchObject([
    {
      network: gce.vm("worker").networkInterfaces[0].network,
      nats: [{ sourceSubnetworkIpRangesToNat: "ALL_SUBNETWORKS_ALL_IP_RANGES" }],
    },
  ]);
  expect([await accessOf("worker"), calls("routers.list")]).toEqual([undefined, []]);
});

test("a machine or pool with no way out is named and stays Ready, until a NAT covers its subnet", async () => {
  const { world, gce, record, accessOf, launch } = await onDefaultNetwork();
  await world.addPool("pool", VM, { replicas: 1 });
  await launch("public", { publicIP: true });
  for (const name of ["a", "b", "c"]) await launch(name);
  await world.untilReason(gcpMachinePool, "pool", "NoOutboundRoute", TYPE);
  await world.untilReady(gcpMachinePool, "pool");
  await world.join("a");
  await world.quiet();
  expect(await accessOf("public")).toBeUndefined();
  expect(await accessOf("a")).toMatchObject({ status: "False", reason: "NoOutboundRoute" });
  expect(await explained(world)).toMatch(
    /^NoOutboundRoute on GCP.*subnet default of network default[^]*do: +Give the subnet a NAT[^]*GCPMachine a: ready/,
  );

  const idle = record();
  world.kubeWrites.length = 0;
  await world.advance(NEXT_READING_MS);
  expect([idle.writes(), world.kubeWrites]).toEqual([[], []]);
  expect(idle.calls("routers.list").length, "whatever the machines").toBeLessThanOrEqual(2);
  const warnings = (await world.list(events)).filter(({ reason }) => reason === "NoOutboundRoute");
  expect(warnings.map(({ type }) => type)).toEqual(Array(4).fill("Warning"));

  const subnet = (name: string) => `projects/${PROJECT}/regions/${REGION}/subnetworks/${name}`;
  const natOf = (name: string, ranges = "ALL_IP_RANGES") => ({
    name: `${name}-${ranges.length}`,
    natIpAllocateOption: "AUTO_ONLY",
    sourceSubnetworkIpRangesToNat: "LIST_OF_SUBNETWORKS",
    subnetworks: [{ name: subnet(name), sourceIpRangesToNat: [ranges] }],
  });
  const other = { name: "other", network, ipCidrRange: "10.9.0.0/24" };
  gce.perform("POST", `regions/${REGION}/subnetworks`, other);
  const nats = [natOf("other"), natOf("default", "LIST_OF_SECONDARY_IP_RANGES")];
  gce.perform("POST", `regions/${REGION}/routers`, { name: "theirs", network, nats });
  await world.advance(NEXT_READING_MS);
  expect((await accessOf("a")).status).toBe("False");

  gce.perform("PATCH", `regions/${REGION}/routers/theirs`, { nats: [natOf("default")] });
  await world.advance(NEXT_READING_MS);
  expect((await accessOf("a")).status).toBe("True");
  expect((await world.condition(gcpMachinePool, "pool", TYPE)).status).toBe("True");
});

test("a custom default route serves the VMs with its tag, and an annotation excuses the rest", async () => {
  const { world, gce, accessOf, launch } = await onDefaultNetwork();
  const route = { network, destRange: "0.0.0.0/0" };
  const nextHopGateway = `projects/${PROJECT}/global/gateways/default-internet-gateway`;
  gce.perform("POST", "global/routes", { ...route, name: "usual", nextHopGateway });
  const appliance = { name: "appliance", nextHopIp: "10.150.0.9", priority: 900, tags: ["out"] };
  gce.perform("POST", "global/routes", { ...route, ...appliance });
  await launch("tagged", { additionalNetworkTags: ["out"] });
  await launch("bare");
  expect([await accessOf("tagged"), (await accessOf("bare")).status]).toEqual([undefined, "False"]);

  const annotations = { "keelson.dev/private-network": "true" };
  await world.patch(gcpCluster, "demo", { metadata: { annotations } });
  await world.advance(POLL_MS);
  expect((await accessOf("bare")).status).toBe("True");
});

test("routes that cannot be read hold nothing back, and are not asked for by each machine", async () => {
  const { world, gce, record, accessOf, launch } = await onDefaultNetwork();
  gce.role = new Set([...SHIPPED_ROLE].filter((each) => each !== "compute.routers.list"));
  const { calls } = record();
  for (const name of ["a", "b"]) await launch(name);
  await world.advance(2 * POLL_MS);
  expect(calls("routers.list")).toHaveLength(1);
  expect(await accessOf("a")).toMatchObject({
    status: "Unknown",
    message: expect.stringContaining("compute.routers.list"),
  });
  expect(await explained(world)).not.toContain("PermissionDenied");

  gce.role = SHIPPED_ROLE;
  await world.untilReason(gcpMachine, "a", "NoOutboundRoute", TYPE);
  gce.inject("compute.routes.list", new GceError(503, "backendError", "Try again."));
  world.kubeWrites.length = 0;
  await world.advance(NEXT_READING_MS);
  expect(calls("routes.list").at(-1)!.status).toBe(503);
  expect(world.kubeWrites).toEqual([]);
});

test("between resyncs, polls look for a missing NAT, and once there is one they read no routes", async () => {
  const { world, gce, record, accessOf, launch } = await onDefaultNetwork();
  await launch("a");
  await world.join("a");
  await world.advance(POLL_MS);
  await (await world.start({ syncPeriodMs: 3 * NEXT_READING_MS })).advance(POLL_MS);
  expect((await accessOf("a")).status).toBe("False");

  const nat = {
    name: "all",
    natIpAllocateOption: "AUTO_ONLY",
    sourceSubnetworkIpRangesToNat: "ALL_SUBNETWORKS_ALL_IP_RANGES",
  };
  gce.perform("POST", `regions/${REGION}/routers`, { name: "theirs", network, nats: [nat] });
  await world.advance(NEXT_READING_MS);
  expect((await accessOf("a")).status).toBe("True");

  gce.perform("DELETE", `regions/${REGION}/routers/theirs`);
  const idle = record();
  await world.advance(NEXT_READING_MS);
  expect(idle.calls("routers.list")).toEqual([]);
  await world.advance(NEXT_READING_MS);
  expect((await accessOf("a")).status, "after the resync").toBe("False");
});

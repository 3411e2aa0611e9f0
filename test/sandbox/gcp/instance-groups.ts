import { GceError, invalid } from "./errors.ts";
import type { Kind, Request, Write } from "./kind.ts";
import { pageOf } from "./listing.ts";
import { newFingerprint } from "./rules.ts";
import { pathOf, type State } from "./state.ts";

/** A managed group's instance group holds those of its instances that exist. */
export function membersOf(state: State, group: string): Map<string, number> {
  const slots = state.managed.get(
    pathOf(group).replace("/instanceGroups/", "/instanceGroupManagers/"),
  );
  const existing = slots?.filter(({ instance }) => state.find(instance)) ?? [];
  return state.members.get(pathOf(group)) ?? new Map(existing.map(({ instance }) => [instance, 0]));
}

const balancedGroups = (state: State): string[] =>
  state.all("backendServices").flatMap(({ backends = [] }) => backends.map((b: any) => b.group));

/** A VM may be in many groups, but in only one that a load balancer uses. */
export function checkBalancedOnce(state: State, group: string, vms: Iterable<string>) {
  const others = balancedGroups(state).filter((other) => other !== group);
  for (const vm of vms) {
    if (!others.some((other) => membersOf(state, other).has(vm))) continue;
    const message = `Validation failed for instance '${pathOf(vm)}': instance may belong to at most one load-balanced instance group.`;
    throw new GceError(400, "instanceInMultipleLoadBalancedIgs", message);
  }
}

const namedIn = ({ body, resolve }: Request): any[] =>
  body.instances.map(({ instance }: any) => resolve("resource.instances", instance, "instances"));

const addInstances: Write = (request, group) => {
  const { state, needs } = request;
  needs("instances.use");
  const members = membersOf(state, group.selfLink);
  const vms = namedIn(request);
  for (const { selfLink, zone, networkInterfaces } of vms) {
    if (zone !== group.zone) throw invalid("resource.instances", selfLink, "In another zone.");
    if (group.network && networkInterfaces[0].network !== group.network)
      throw new GceError(400, "wrongNetwork", `'${selfLink}' is in another network.`);
    if (members.has(selfLink))
      throw new GceError(400, "memberAlreadyExists", `'${selfLink}' is already a member.`);
  }
  return () => {
    const links = vms.map(({ selfLink }) => state.get(selfLink).selfLink);
    if (balancedGroups(state).includes(group.selfLink))
      checkBalancedOnce(state, group.selfLink, links);
    group.network ??= vms[0].networkInterfaces[0].network;
    for (const link of links) members.set(link, state.now);
  };
};

const removeInstances: Write = (request, group) => {
  request.needs("instances.use");
  const members = membersOf(request.state, group.selfLink);
  const links = namedIn(request).map(({ selfLink }) => selfLink);
  const stranger = links.find((link) => !members.has(link));
  if (stranger) throw new GceError(400, "memberNotFound", `'${stranger}' is not a member.`);
  return () => links.forEach((link) => members.delete(link));
};

const setNamedPorts: Write = ({ body, lock }, group) => {
  if (body.fingerprint) lock(body.fingerprint, () => group.fingerprint);
  return () => Object.assign(group, { namedPorts: body.namedPorts, fingerprint: newFingerprint() });
};

function listInstances({ state, body, query }: Request, group: any) {
  const items = [...membersOf(state, group.selfLink).keys()]
    .map((instance) => ({ instance, status: state.get(instance).status }))
    .filter(({ status }) => body.instanceState !== "RUNNING" || status === "RUNNING");
  return { kind: "compute#instanceGroupsListInstances", ...pageOf(items, query, state.pageSize) };
}

export const instanceGroups: Kind = {
  name: "instanceGroup",
  iam: { zones: "instanceGroups" },
  create({ state, path, body, resolve }) {
    const network = body.network && resolve("resource.network", body.network, "networks").selfLink;
    state.members.set(path, new Map());
    return { ...body, network, fingerprint: newFingerprint() };
  },
  deleted: (state, group) => state.members.delete(pathOf(group.selfLink)),
  derived: (group, state) => ({ size: membersOf(state, group.selfLink).size }),
  uses: ({ network }) => [network],
  writes: {
    addInstances: ["update", addInstances],
    removeInstances: ["update", removeInstances],
    setNamedPorts: ["update", setNamedPorts],
  },
  reads: { listInstances: ["list", listInstances] },
};

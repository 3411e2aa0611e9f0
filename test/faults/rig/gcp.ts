import { backendError, rateLimited } from "../../sandbox/gcp/errors.ts";
import { collectionOf, lastOf, pathOf } from "../../sandbox/gcp/state.ts";
import { CLUSTER, gcpWorld, VM } from "../../support/gcp-world.ts";
import { POOL_NAME, type TargetKind } from "./target.ts";

const FAULTS = {
  throttle: rateLimited(),
  "server error": backendError(),
  "lose reply": "lose reply",
} as const;

const userDataIn = ({ metadata }: any): string =>
  metadata?.items?.find(({ key }: any) => key === "user-data")?.value ?? "";

const ownerOf = (vm: string) => (vm.includes(POOL_NAME) ? POOL_NAME : vm);

/** Behind the internal load balancer, where a machine that is registered early cannot join. */
export const GCP: TargetKind = {
  name: "gcp",
  async start(referee) {
    const { world, gce } = await gcpWorld();
    const { state } = gce;
    const living = (owner: string) =>
      gce
        .all("instances")
        .filter(({ name, status }) => ownerOf(name) === owner && status === "RUNNING");

    gce.intercept(({ collection, method, body }) => {
      const inserted = method === "insert" && collection;
      if (inserted === "instances") referee.sawData("machine", userDataIn(body));
      if (inserted === "instanceTemplates") referee.sawData("pool", userDataIn(body.properties));
      if (method !== "addInstances") return;
      for (const { instance } of body.instances) referee.sawRegistration(lastOf(instance));
    });

    return {
      world,
      specs: {
        cluster: { ...CLUSTER, loadBalancer: { loadBalancerType: "Internal" } },
        machine: VM,
        pool: VM,
      },
      poolOfType: (instanceType) => ({ instanceType }),
      machineTypes: [VM.instanceType, "n2-standard-4"],
      intercept: (interceptor) =>
        gce.intercept((call) => {
          const fault = interceptor(call);
          return fault && FAULTS[fault];
        }),
      async launched() {
        const running = gce.vms().filter(({ status }) => status === "RUNNING");
        return state.boots.map(({ name }, index, boots) => ({
          owner: ownerOf(name),
          alive:
            running.some((vm) => vm.name === name) &&
            index === boots.findLastIndex((boot) => boot.name === name),
        }));
      },
      poolTypes: async () => living(POOL_NAME).map(({ machineType }) => lastOf(machineType)),
      async poolData() {
        const [group] = gce.all("instanceGroupManagers");
        return group && userDataIn(state.get(group.instanceTemplate).properties);
      },
      members: async () => gce.balancers().flatMap(({ members }) => members),
      census: async () => gce.everything().map(collectionOf).toSorted(),
      zones: ["us-east4-a", "us-east4-b", "us-east4-c"],
      takeDown: (zone) => gce.takeDown(zone),
      hidesMembersIn: (zone) =>
        gce
          .all("backendServices")
          .some(({ backends = [] }) => backends.some(({ group }: any) => group.includes(zone))),
      // Compute Engine lists a resource from the moment that it accepts it; only its operation is slow.
      hideNewResources: (ms) => void (state.delays.operation = ms || 500),
      pageByOne: () => void (state.pageSize = 1),
      outOfBand: {
        async terminate(owner) {
          const [victim] = living(owner).filter(
            ({ selfLink }) => !state.busy.has(pathOf(selfLink)),
          );
          if (victim) gce.perform("DELETE", victim.selfLink);
          return victim !== undefined;
        },
        async dropFirewallRule() {
          const rule = gce
            .all("firewalls")
            .find(({ selfLink }) => !state.busy.has(pathOf(selfLink)));
          if (rule) gce.perform("DELETE", rule.selfLink);
        },
        async deregister(machine) {
          for (const [group, members] of state.members) {
            const instance = [...members.keys()].find((link) => lastOf(link) === machine);
            if (instance)
              gce.perform("POST", `${group}/removeInstances`, { instances: [{ instance }] });
          }
        },
      },
    };
  },
};

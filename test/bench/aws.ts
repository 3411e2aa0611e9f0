import { gunzipSync } from "node:zlib";
import { staticIdentity } from "../../providers/aws/api/identity.ts";
import { awsProvider } from "../../providers/aws/provider.ts";
import type { KubeClient } from "../../src/kube/client.ts";
import { systemClock } from "../../src/kube/clock.ts";
import { secrets } from "../../src/kube/objects.ts";
import { AwsAccount, KEY_PAIR, PROFILES } from "../sandbox/aws/account.ts";
import type { Backend } from "../sandbox/aws/backend.ts";
import { Gateway, type Stores } from "../sandbox/aws/gateway.ts";
import { LightInstances } from "../sandbox/aws/light-instances.ts";
import { LightSecrets } from "../sandbox/aws/light-secrets.ts";
import { startPeer } from "../sandbox/aws/peer.ts";
import { AwsError, isWrite, listOf, type Params } from "../sandbox/aws/wire.ts";
import { existingVpc } from "../support/aws-existing-vpc.ts";
import { type BenchCloud, Place, type SeenCall, serveAll } from "./cloud.ts";
import { awsLimit } from "./quota.ts";

/** How long things stay pending, in milliseconds. docs/reference/performance.md states them. */
const DELAYS = {
  natGateway: 20_000,
  balancer: 20_000,
  instanceStart: 5000,
  instanceShutdown: 5000,
  targetHealthy: 5000,
};

const PURPOSES: Record<string, SeenCall["does"]> = {
  RunInstances: "launch",
  CreateLaunchTemplateVersion: "write a template",
  RegisterTargets: "register",
};

const MACHINE = {
  instanceType: "t3.large",
  iamInstanceProfile: PROFILES.nodes,
  sshKeyName: KEY_PAIR,
};

const BALANCED = {
  controlPlaneLoadBalancer: { loadBalancerType: "nlb", dnsResolutionCheck: "None" },
};

function textOf(userData = "") {
  const bytes = Buffer.from(userData, "base64");
  return (bytes[0] === 0x1f ? gunzipSync(bytes) : bytes).toString();
}

function nameIn(launch: Params): string | undefined {
  const [specification = {}] = listOf(launch, "TagSpecification");
  return listOf(specification, "Tag").find(({ Key }) => Key === "Name")?.Value;
}

/** What the accounts of one benchmark have in common. */
class Accounts {
  readonly calls: SeenCall[] = [];
  readonly places: Place[] = [];
  /** By instance id. */
  readonly boots = new Map<string, { name: string; userData: string | undefined }>();

  /** Notes, at each launch, what the instance would fetch from Secrets Manager. */
  readonly lightStores = (backend: Backend): Stores => {
    const staged = new LightSecrets(backend);
    const instances = new LightInstances(backend, (id, launch) => {
      const names = textOf(launch.UserData).match(/aws\.cluster\.x-k8s\.io\/[\w-]+/g) ?? [];
      const bytes = Buffer.concat(names.flatMap((name) => staged.bytesOf(name) ?? []));
      const userData = bytes.length > 0 ? gunzipSync(bytes).toString() : undefined;
      this.boots.set(id, { name: nameIn(launch) ?? id, userData });
    });
    return { instances, others: [staged] };
  };

  add(gateway: Gateway, specOf: (zones: number) => object) {
    const { region } = gateway;
    const place = new Place(
      this.calls,
      (_, zones) => ({ region, ...BALANCED, ...specOf(zones) }),
      MACHINE,
    );
    this.places.push(place);
    // Calls are what is measured, and a peer makes some that Keelson's policy leaves out.
    gateway.policies.controller = () => undefined;
    gateway.intercept(async ({ service, action, params }) => {
      const does = PURPOSES[action];
      const machine =
        does === "launch" ? nameIn(params) : this.boots.get(params["Targets.member.1.Id"])?.name;
      const data =
        does === "write a template" ? textOf(params["LaunchTemplateData.UserData"]) : undefined;
      const call = { action, write: isWrite({ action }), does, machine, data };
      if (await place.admits(call, awsLimit(service, action, params))) return undefined;
      return service === "ec2"
        ? new AwsError("RequestLimitExceeded", "Request limit exceeded.", 503)
        : new AwsError("ThrottlingException", "Rate exceeded");
    });
  }

  servedAt(server: { url: string; stop(): void }, emulator: string): BenchCloud {
    return {
      name: "aws",
      provider: awsProvider(),
      manager: { args: [], environment: { AWS_ENDPOINT_URL: server.url } },
      places: this.places,
      poolSpec: () => ({ minSize: 1, maxSize: 10, awsLaunchTemplate: MACHINE }),
      emulator,
      startPeer: (path, admin, args) => startPeer(path, admin, server.url, args),
      calls: this.calls,
      boots: () => [...this.boots.values()],
      stop: () => server.stop(),
    };
  }
}

/** One account, in which each cluster builds its network. */
export async function awsBench(motoUrl: string) {
  const gateway = await new Gateway(motoUrl, systemClock, DELAYS).start();
  await new AwsAccount(gateway).prepare();
  const accounts = new Accounts();
  accounts.add(gateway, (availabilityZoneUsageLimit) => ({
    network: { vpc: { availabilityZoneUsageLimit } },
  }));
  return accounts.servedAt(gateway, "AWS is moto, behind the sandbox's gateway.");
}

async function addIdentity(client: KubeClient, name: string) {
  const data = { AccessKeyID: btoa(name), SecretAccessKey: btoa("sandbox") };
  await client.create(secrets, { metadata: { namespace: "keelson-system", name }, data });
  const spec = { secretRef: name, allowedNamespaces: {} };
  await client.create(staticIdentity, { metadata: { name }, spec });
  return { kind: staticIdentity.kind, name };
}

async function sharedNetwork(account: AwsAccount) {
  const { network, addNat } = await existingVpc(account, "172.20", 20);
  await addNat();
  return network;
}

/** Accounts that each have a static identity, and a VPC that their clusters share. */
export async function awsFleetBench(motoUrl: string, client: KubeClient, count: number) {
  const accounts = new Accounts();
  const byKey = new Map<string | undefined, Gateway>();
  while (byKey.size < count) {
    const delays = { ...DELAYS, natGateway: 0 };
    const gateway = await new Gateway(motoUrl, systemClock, delays, accounts.lightStores).start();
    const network = await sharedNetwork(await new AwsAccount(gateway).prepare());
    gateway.stop();
    const identityRef = await addIdentity(client, `account-${byKey.size}`);
    accounts.add(gateway, () => ({ identityRef, network }));
    byKey.set(identityRef.name, gateway);
  }
  const server = await serveAll(
    ({ headers }) => byKey.get(/Credential=([^/]+)/.exec(headers.authorization!)?.[1])!.listener,
  );
  return accounts.servedAt(
    server,
    "AWS is moto, but for EC2's instances and Secrets Manager, which a lighter store holds behind the same wire protocol. " +
      "The clusters of an account share an existing VPC, and each has its own security groups and load balancer.",
  );
}

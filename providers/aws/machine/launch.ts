import { RunInstancesCommand } from "@aws-sdk/client-ec2";
import type { UserData } from "../../../src/bootstrap/user-data.ts";
import { CloudError, hasCode } from "../../../src/cloud/errors.ts";
import type { Change } from "../../../src/cloud/plan.ts";
import { INSTANCE, type MachineScope } from "../../../src/cloud/provider.ts";
import { refuse, stalled } from "../../../src/runtime/outcome.ts";
import { blaming } from "../account/errors.ts";
import type { AWSMachineSpec } from "../api/machine.ts";
import { findImage, imageById, imageQueryOf } from "../compute/image.ts";
import { providerIdOf } from "../compute/instances.ts";
import {
  clusterSubnets,
  isPublic,
  securityGroupIds,
  subnetsMatching,
} from "../compute/placement.ts";
import { settingsOf } from "../compute/settings.ts";
import { cloudInitBytes, encodeUserData } from "../compute/user-data.ts";
import type { Site } from "../site.ts";
import { type Tags, tagsFor, tagSpecifications } from "../tags.ts";
import { bootScript } from "./boot-script.ts";
import type { LaunchMemory } from "./memory.ts";
import { type Parts, partsOf, stash } from "./stash.ts";

export type Machine = MachineScope<AWSMachineSpec>;

export const machineKey = ({ object }: Machine): string => `machine/${object.metadata.name}`;

export function machineTags({ cluster }: Site, machine: Machine): Tags {
  const { metadata, spec } = machine.object;
  return tagsFor(cluster, {
    key: machineKey(machine),
    name: metadata.name,
    role: machine.controlPlane ? "control-plane" : "node",
    forCloudController: true,
    own: { ...spec.additionalTags, MachineName: `${metadata.namespace}/${machine.name}` },
  });
}

export function groupsOf(site: Site, { controlPlane, object }: Machine): Promise<string[]> {
  const additional = object.spec.additionalSecurityGroups;
  return securityGroupIds(site, { controlPlane, additional, path: "spec" });
}

async function subnetOf(site: Site, { object: { spec }, failureDomain }: Machine): Promise<string> {
  const candidates = spec.subnet
    ? await subnetsMatching(site, spec.subnet, "spec.subnet")
    : (await clusterSubnets(site)).filter((subnet) => isPublic(subnet) === Boolean(spec.publicIP));
  const subnet = candidates.find(
    ({ AvailabilityZone }) => !failureDomain || AvailabilityZone === failureDomain,
  );
  if (subnet) return subnet.SubnetId!;
  const kind = spec.publicIP ? "public" : "private";
  const none = spec.subnet ? "spec.subnet matches no subnet" : `the cluster has no ${kind} subnet`;
  return refuse("InvalidSpec", `${none} in the Machine's spec.failureDomain ${failureDomain}`);
}

/** The user data, and what must be in Secrets Manager for it to work. */
function deliveryOf(
  site: Site,
  machine: Machine,
  data: UserData,
): { userData: string; parts: Parts } {
  const { cloudInit, uncompressedUserData } = machine.object.spec;
  const compress = uncompressedUserData === undefined ? undefined : !uncompressedUserData;
  const bytes = cloudInitBytes(data);
  if (cloudInit?.insecureSkipSecretsManager) {
    const mend = "unset spec.cloudInit.insecureSkipSecretsManager, or shrink the bootstrap data";
    return { userData: encodeUserData(bytes, { compress, mend }), parts: new Map() };
  }
  const parts = partsOf(bytes, [site.cluster.id, machineKey(machine)]);
  const script = bootScript(site.aws.region, [...parts.keys()]);
  return {
    userData: encodeUserData(script, { compress, mend: "shrink the bootstrap data" }),
    parts,
  };
}

function explainRepeat(error: unknown): never {
  if (!hasCode(error, /^Idempotent(ParameterMismatch|InstanceTerminated)/)) throw error;
  const message =
    "an earlier request has launched it, so no other is launched; looking for that one";
  throw new CloudError(stalled("WaitingForVisibility", message), error.code, true);
}

export async function planLaunch(
  site: Site,
  machine: Machine,
  memory: LaunchMemory,
): Promise<Change> {
  const { aws, reads } = site;
  const { spec } = machine.object;
  const query = await imageQueryOf(site, { spec, path: "spec", version: machine.version });
  const image = await (query
    ? findImage(aws, query, "spec")
    : imageById(aws, spec.ami!.id!, "spec"));
  const subnet = (machine.launchToken && memory.facts.subnet) || (await subnetOf(site, machine));
  const groups = await groupsOf(site, machine);
  const tags = machineTags(site, machine);
  // CAPA's defaults for a machine, which it does not apply to a pool.
  const sshKeyName = spec.sshKeyName ?? site.spec.sshKeyName ?? "default";
  const { instanceMetadataOptions = { httpTokens: "optional", httpPutResponseHopLimit: 1 } } = spec;

  return {
    key: INSTANCE,
    summary: `launch a ${spec.instanceType} instance from ${image.ImageId}`,
    action: "ec2:RunInstances",
    precededBy: spec.cloudInit?.insecureSkipSecretsManager ? [] : ["secretsmanager:CreateSecret"],
    creates: "deduplicated",
    async boot({ token, save }, data) {
      const { userData, parts } = deliveryOf(site, machine, data);
      const secrets = [...new Set([...memory.facts.secrets, ...parts.keys()])];
      await memory.update(save, { subnet, groups, secrets });
      await stash(aws, parts, tags);
      const command = new RunInstancesCommand({
        ...settingsOf({ ...spec, sshKeyName, instanceMetadataOptions }, image),
        ClientToken: token,
        MinCount: 1,
        MaxCount: 1,
        UserData: userData,
        NetworkInterfaces: [
          {
            DeviceIndex: 0,
            SubnetId: subnet,
            Groups: groups,
            AssociatePublicIpAddress: spec.publicIP,
            DeleteOnTermination: true,
          },
        ],
        TagSpecifications: tagSpecifications(tags, "instance", "volume", "network-interface"),
      });
      const launch = aws.ec2.send(command).catch(explainRepeat).catch(blaming("spec"));
      const [instance] =
        (await reads.instances.writing(machineKey(machine), launch)).Instances ?? [];
      const id =
        instance && providerIdOf(instance.Placement?.AvailabilityZone, instance.InstanceId);
      return { id, pending: true };
    },
  };
}

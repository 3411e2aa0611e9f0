import {
  annotationOf,
  type BlockedStep,
  type DesiredPool,
  type PoolInstance,
  type PoolObservation,
  type PoolScope,
  refuse,
  resultOfError,
  someOf,
} from "#provider-sdk";
import type { GCPMachinePoolSpec } from "../api/pool.ts";
import { remove, type Write } from "../client/operations.ts";
import { keyOf, lastOf, type ManagedInstance, refOf } from "../client/resources.ts";
import type { ClusterContext } from "../context.ts";
import { launchTimeOf, providerIdOf } from "../services/compute/vm.ts";
import {
  checkMachineType,
  GROUP,
  placementOf,
  planNewGroup,
  planSettings,
  planSize,
  troublesOf,
} from "../services/instance-group/group.ts";
import { memberIdOf, type Pool, templateOfMember } from "../services/instance-group/inventory.ts";
import {
  isFailing,
  planTemplateMoves,
  planTerminations,
} from "../services/instance-group/members.ts";
import { policyOf } from "../services/instance-group/policy.ts";
import {
  nextTemplateOf,
  planPruning,
  planTemplate,
  rolloutInputsOf,
} from "../services/instance-group/template.ts";
import { readPoolIfChanged } from "../services/instance-group/unchanged.ts";
import { checkOutboundAccess } from "../services/network/outbound-access.ts";

function instanceOf(pool: Pool, member: ManagedInstance): PoolInstance {
  const { object, vms } = pool;
  const { currentAction: action, instanceStatus, instance } = member;
  const source = templateOfMember(pool, member);
  const running = (action === "NONE" || action === "REFRESHING") && instanceStatus === "RUNNING";
  const leaving = action === "DELETING" || action === "ABANDONING";
  const vm = vms.get(lastOf(instance));
  const instanceType = source?.template.properties?.machineType ?? object.spec.instanceType;
  return {
    providerID: memberIdOf(member),
    hostname: lastOf(instance),
    zone: refOf(instance).zone,
    state: running ? "running" : leaving ? "leaving" : "pending",
    failing: isFailing(member),
    machineSpec: { instanceType },
    hash: source?.tags.hash ?? annotationOf(object, "keelson.dev/adopted-hash"),
    content: source?.tags.content,
    launchedAt: launchTimeOf(vm),
  };
}

export async function observePool(
  ctx: ClusterContext,
  scope: PoolScope<GCPMachinePoolSpec>,
): Promise<PoolObservation> {
  const { uid, generation } = scope.object.metadata;
  const operations = ctx.gce.operationsOf(`pool ${uid}`);
  const finished = await operations.refresh(generation);
  const pool = await readPoolIfChanged(ctx, scope);
  const { group, templates, members } = pool;
  const instances = members.map((member) => instanceOf(pool, member));
  const vms = members.flatMap(({ instance }) => pool.vms.get(lastOf(instance)) ?? []);
  const links = templates.map(({ template }) => template.selfLink ?? "");
  return {
    observed: {
      policy: policyOf(pool),
      template: templates[0] && {
        ...templates[0].tags,
        writtenAt: Date.parse(templates[0].template.creationTimestamp ?? "") || undefined,
      },
      group: group && {
        providerID: providerIdOf(refOf(group.selfLink)),
        size: group.targetSize ?? 0,
        instances,
      },
    },
    ids: {
      [GROUP]: group?.selfLink ?? undefined,
      ...Object.fromEntries(links.map((link) => [keyOf(refOf(link)), link])),
    },
    failedTokens: [...finished, ...operations.failedTokens],
    outboundAccess: () => checkOutboundAccess(ctx, vms),
    rolloutInputs: async () => rolloutInputsOf(pool),
    plan: async (desired) =>
      operations.steps(desired === "absent" ? planRemoval(pool) : await planPool(pool, desired)),
  };
}

function planRemoval({ group, nameConflict, strays, templates, inherited, object }: Pool): Write[] {
  if (nameConflict && strays.length > 0) {
    const what = `group ${nameConflict.name} holds ${someOf(strays)}, and nothing tags it as this pool's`;
    refuse(
      "DeletionBlocked",
      `${what}: remove the group by hand, or clear spec.providerIDList to keep it`,
    );
  }
  // Once the group is gone, only this says that CAPG's templates are the pool's to delete.
  const adopting =
    inherited.length > 0 && annotationOf(object, "keelson.dev/adopted-hash") === undefined;
  const remember = { "keelson.dev/adopted-hash": adopting ? "" : undefined };
  return [
    ...(group ? [{ ...remove(refOf(group.selfLink)), key: GROUP, remember }] : []),
    ...[...templates.map(({ template }) => template), ...inherited].map(({ selfLink }) =>
      remove(refOf(selfLink), [GROUP]),
    ),
  ];
}

async function planPool(pool: Pool, desired: DesiredPool): Promise<(Write | BlockedStep)[]> {
  const { group, nameConflict, templates } = pool;
  if (nameConflict) {
    refuse(
      "NameConflict",
      `group ${nameConflict.name} exists and is not this pool's; rename the pool`,
    );
  }
  const zones = await placementOf(pool);
  const next = nextTemplateOf(pool).ref;
  const writing = desired.template && (await planWrite(pool, zones, desired.template));
  const newest = templates[0] && refOf(templates[0].template.selfLink);
  const first = writing ? [{ ...writing, leadsTo: sequelsOfWrite(pool, desired) }] : [];
  const steps = [...first, ...planPruning(pool)];
  if (!group) {
    const source = writing ? next : newest;
    return source ? [...steps, planNewGroup(pool, zones, source, desired.replicas)] : steps;
  }
  // The group follows the newest template that exists, whatever becomes of the next.
  const settings = (newest ? planSettings(pool, group, newest) : []).map((write) => ({
    ...write,
    unhurried: awaitsNothingElse(pool, desired),
  }));
  const ofMembers = [
    ...planTerminations(group, desired),
    ...planTemplateMoves(pool, group, desired),
  ];
  // A group of CAPG's is not taken over while its spec is refused.
  if (desired.specRefused) return newest ? [...steps, ...settings, ...ofMembers] : [];
  // New instances wait for a new token that is on its way, but not for one that is refused.
  const size = planSize(group, desired).map((write) => ({
    ...write,
    needs: settings.length > 0 && desired.size! > (group.targetSize ?? 0) ? [GROUP] : [],
  }));
  return [...steps, ...settings, ...size, ...ofMembers, ...troublesOf(pool, group)];
}

/** No instance is to be added, repaired or replaced once the group has its newest template. */
function awaitsNothingElse(pool: Pool, { size }: DesiredPool): boolean {
  const { group, templates, members } = pool;
  const isInLine = ({ state, hash }: PoolInstance): boolean =>
    state === "running" && hash === templates[0]?.tags.hash;
  return (
    (size ?? group?.targetSize ?? 0) === members.length &&
    members.every((member) => isInLine(instanceOf(pool, member)))
  );
}

/** The group takes up a new template, and the templates that nothing uses any more go. */
function sequelsOfWrite(pool: Pool, { template: next }: DesiredPool): Write[] {
  const { group, templates, members } = pool;
  if (!group) return [];
  const staying = members.filter(
    (member) => (instanceOf(pool, member).hash ?? next?.hash) === next?.hash,
  );
  const used = new Set(staying.map(({ version }) => lastOf(version?.instanceTemplate)));
  const pruned = new Set(planPruning(pool).map(({ ref }) => ref.name));
  const spent = [...templates.map(({ template }) => template), ...pool.inherited].filter(
    ({ name }) => !used.has(name ?? "") && !pruned.has(name ?? ""),
  );
  return [
    ...planSettings(pool, group, nextTemplateOf(pool).ref),
    ...spent.map(({ selfLink }) => remove(refOf(selfLink))),
  ];
}

/** A spec that cannot be written holds back its template, and no more. */
async function planWrite(
  pool: Pool,
  zones: string[],
  desired: NonNullable<DesiredPool["template"]>,
): Promise<Write | BlockedStep> {
  try {
    if (desired.write === "settings") await checkMachineType(pool, zones);
    return planTemplate(pool, desired);
  } catch (error) {
    return { key: keyOf(nextTemplateOf(pool).ref), blocked: resultOfError(error) };
  }
}

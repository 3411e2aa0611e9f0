import { type Infra, isControlPlane, type Machine } from "../../capi/core.ts";
import { poolLabelOf } from "../../capi/labels.ts";
import { isDeleting, keyBeside, keyOf, ownerNameOf } from "../../kube/objects.ts";
import { conditionOf } from "../../runtime/conditions.ts";
import { Controller } from "../../runtime/controller.ts";
import type { Dependencies } from "../shared/dependencies.ts";
import { type InfraReconciler, infraReconciler } from "../shared/infra-reconciler.ts";
import { type InfraController, keysReferredTo, watchSurroundings } from "../shared/watches.ts";
import { reconcileDelete } from "./delete.ts";
import { deletePoolMember, reconcilePoolMember } from "./pool-member.ts";
import { reconcileNormal } from "./reconcile.ts";
import { viewerOf } from "./rest.ts";

// Many, because reconciles that run side by side share their calls to the cloud.
const WORKERS = 64;

export function machineReconciler(deps: Dependencies): InfraReconciler {
  const { listers, provider } = deps;
  const machineOf = (object: Infra): Machine | undefined =>
    listers.ownerOf(object, listers.machines);
  return infraReconciler(deps, provider.machine, {
    clusterNameOf: (object) => machineOf(object)?.spec.clusterName,
    reconcileNormal(scope) {
      const reconcile = poolLabelOf(scope.ctx.object) ? reconcilePoolMember : reconcileNormal;
      return reconcile(scope, machineOf(scope.ctx.object));
    },
    viewerOf,
    reconcileDelete(scope) {
      const reconcile = poolLabelOf(scope.ctx.object) ? deletePoolMember : reconcileDelete;
      return reconcile(scope, machineOf(scope.ctx.object));
    },
  });
}

export function machineController(deps: Dependencies): InfraController {
  const { listers } = deps;
  const kind = deps.provider.machine;
  const controller = new Controller(deps.runtime, machineReconciler(deps), WORKERS);
  const relevant = (machine: Machine): unknown => [
    machine.spec,
    machine.status?.nodeRef,
    conditionOf(machine, "APIServerPodHealthy")?.status,
    isDeleting(machine),
    isControlPlane(machine),
  ];
  watchSurroundings({ controller, deps, kind }, listers.machines, ({ spec }) => spec, relevant);
  // Who may join or leave the load balancer depends on the rest of the control plane.
  controller.watch(
    listers.machines,
    (machine) =>
      (isControlPlane(machine)
        ? listers.controlPlaneOf(keyBeside(machine, machine.spec.clusterName))
        : []
      ).flatMap((peer) => keysReferredTo(peer, peer.spec.infrastructureRef, kind)),
    isDeleting,
  );
  if (deps.provider.pool) {
    // A pool's machine is let go when its instance leaves the pool's list.
    const { pool } = deps.provider;
    const ownedBy = listers.infraMachines.index((object) => {
      const owner = ownerNameOf(object, pool);
      return owner && isDeleting(object) ? keyBeside(object, owner) : undefined;
    });
    controller.watch(
      listers.informerOf(pool),
      ({ metadata }) => ownedBy(keyOf(metadata)).map((object) => keyOf(object.metadata)),
      (object) => [object.spec, isDeleting(object)],
    );
  }
  return controller;
}

import { expect, inject, onTestFinished, test } from "vitest";
import { loadKubeconfig } from "../../../src/kube/kubeconfig.ts";
import { leases } from "../../../src/kube/lease.ts";
import { secrets } from "../../../src/kube/objects.ts";
import { createLogger } from "../../../src/runtime/log.ts";
import { Manager } from "../../../src/runtime/manager.ts";
import { FencedError } from "../../../src/runtime/runtime.ts";
import { type Access, writeKubeconfig } from "../../sandbox/kubernetes.ts";
import { proxyTo } from "../../support/tcp-proxy.ts";
import { newNamespace } from "../../support/world.ts";

const PATIENT = { timeout: 120_000, interval: 10 };

function contender(
  access: Access,
  namespace: string,
  timing: { durationMs: number; renewDeadlineMs: number },
) {
  const manager = new Manager({
    kubeconfig: loadKubeconfig(writeKubeconfig(access)),
    log: createLogger("silent"),
    syncPeriodMs: 0,
    leadership: { leases: [{ namespace, name: "lead" }], timing: { ...timing, retryMs: 100 } },
  });
  const stop = new AbortController();
  const ended = manager.run(stop.signal).then(
    () => "cleanly",
    (error: Error) => error.message,
  );
  onTestFinished(async () => {
    stop.abort();
    await ended;
  });
  const mayWrite = () => {
    try {
      manager.runtime.fence();
      return true;
    } catch {
      return false;
    }
  };
  return { manager, stop, ended, mayWrite };
}

test("a leader that cannot renew stops writing before the standby starts", async () => {
  const { namespace } = await newNamespace();
  const { admin } = inject("sandbox");
  const timing = { durationMs: 4000, renewDeadlineMs: 3000 };
  const proxy = await proxyTo(admin);
  const leader = contender(proxy.access, namespace, timing);
  await expect.poll(leader.mayWrite, PATIENT).toBe(true);
  const standby = contender(admin, namespace, timing);

  proxy.freeze();
  let overlapped = false;
  await expect
    .poll(
      () => ((overlapped ||= leader.mayWrite() && standby.mayWrite()), standby.mayWrite()),
      PATIENT,
    )
    .toBe(true);
  expect([overlapped, leader.mayWrite()]).toEqual([false, false]);
  expect(await leader.ended).toContain("the Lease could not be renewed");

  proxy.acceptAgain();
  const write = leader.manager.runtime.client.create(secrets, {
    metadata: { namespace, name: "late" },
  });
  await expect(write).rejects.toThrow(FencedError);
});

test("a leader that stops hands over without the Lease running out", async () => {
  const { client, namespace } = await newNamespace();
  const { admin } = inject("sandbox");
  const timing = { durationMs: 3_600_000, renewDeadlineMs: 600_000 };
  const leader = contender(admin, namespace, timing);
  await expect.poll(leader.mayWrite, PATIENT).toBe(true);
  const standby = contender(admin, namespace, timing);
  const lease = () => client.get(leases, { namespace, name: "lead" });
  const { renewTime } = (await lease())!.spec!;
  await expect.poll(async () => (await lease())!.spec!.renewTime, PATIENT).not.toBe(renewTime);
  expect(standby.mayWrite()).toBe(false);

  leader.stop.abort();
  expect(await leader.ended).toBe("cleanly");
  await expect.poll(standby.mayWrite, PATIENT).toBe(true);
  expect((await lease())!.spec!.leaseTransitions).toBe(1);
});

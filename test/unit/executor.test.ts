import { expect, test } from "vitest";
import { CloudExecutor } from "../../src/provider-sdk/executor.ts";
import { RateLimiter } from "../../src/provider-sdk/rate-limiter.ts";
import { ManualClock } from "../sandbox/manual-clock.ts";

test("a write that borrows a token is not sent until the token has been earned", async () => {
  const clock = new ManualClock();
  const start = clock.now();
  const rateLimiter = new RateLimiter(clock, (bucket) => ({ bucket, burst: 1, perSecond: 10 }), 1);
  const object = { metadata: { name: "pool", uid: "1" } };
  const ctx: any = {
    object,
    runtime: { clock },
    patch() {},
    fence() {},
    setStatus() {},
    recordEvent() {},
  };
  const sentAt: number[] = [];
  const apply = async () => void sentAt.push(clock.now() - start);
  const step: any = {
    key: "write",
    summary: "write",
    action: "shared",
    values: [{ field: "size", to: 1 }],
    apply,
  };
  const reconcile = async () => {
    await rateLimiter.wait("shared");
    const execution = { ctx, rateLimiter, ids: {}, reason: "Provisioning" as const };
    return (await new CloudExecutor().run([step], execution)).results.get("write");
  };

  expect(await reconcile()).toMatchObject({ reason: "RateLimited", recheckMs: 100 });
  await clock.sleep(100);
  expect(await reconcile()).toMatchObject({ kind: "progressed" });
  // The two reads took the tokens of 0 and 100 ms.
  expect(sentAt).toEqual([200]);
});

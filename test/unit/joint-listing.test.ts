import { expect, test } from "vitest";
import { currentFlow, type Flow } from "../../src/kube/flow.ts";
import { JointListing } from "../../src/provider-sdk/joint-listing.ts";
import { SharedRead } from "../../src/runtime/read-cache.ts";
import { ManualClock } from "../sandbox/manual-clock.ts";

const [RECENT_MS, PERIOD_MS] = [4000, 45_000];
const THREE = ["a", "b", "c"];
const FIVE = [...THREE, "d", "e"];

/** Clusters whose items are named after them, all of which were polled a period ago. */
async function polled(...names: string[]) {
  const clock = new ManualClock();
  const cloud = {
    calls: [] as string[],
    answer: Promise.resolve(),
    flow: undefined as Flow | undefined,
    sizes: {} as Record<string, number>,
  };
  const list = async (asked: string[]) => {
    cloud.calls.push(asked.join());
    cloud.flow = currentFlow.getStore();
    if (asked.length > 1) await cloud.answer;
    return asked.flatMap((name) =>
      Array.from({ length: cloud.sizes[name] ?? 2 }, (_, at) => `${name}${at + 1}`),
    );
  };
  const listing = new JointListing(clock, { mostNames: 3, list, namesOf: (item) => [item[0]] });
  const parts = Object.fromEntries(
    names.map((name) => [name, { name, read: new SharedRead(clock, listing.loaderOf(name)) }]),
  );
  const poll = (name: string, subject?: string) => {
    const due = { dueAt: clock.now(), periodMs: PERIOD_MS, isBrief: true };
    return listing.get(parts[name]!, due, RECENT_MS, subject);
  };
  const change = (name: string) => listing.get(parts[name]!, undefined, RECENT_MS);
  const recheck = (name: string, isUrgent = () => false) =>
    currentFlow.run({ priority: "change", peers: {}, isUrgent }, () => change(name));
  for (const name of names) await poll(name);
  clock.advanceTo(clock.now() + PERIOD_MS);
  cloud.calls.length = 0;
  return { clock, cloud, parts, poll, change, recheck };
}

test("a poll lists for every cluster, in as few calls as the filter allows, and each gets its own", async () => {
  const { cloud, poll } = await polled("a", "b", "c", "d");
  expect([await poll("b"), await poll("d")]).toEqual([
    ["b1", "b2"],
    ["d1", "d2"],
  ]);
  expect(cloud.calls).toEqual(["a,b,c", "d"]);
});

test("a change does not wait for a joint listing", async () => {
  const { cloud, poll, change } = await polled("a", "b");
  cloud.answer = new Promise(() => {});
  void poll("a");
  expect([await change("b"), cloud.calls]).toEqual([
    ["b1", "b2"],
    ["a,b", "b"],
  ]);
});

test("a joint listing is as urgent as any poll that waits for it", async () => {
  const { cloud, poll } = await polled("a", "b");
  cloud.answer = new Promise(() => {});
  const urgent = new Set<string>();
  for (const name of ["a", "b"]) {
    const flow = { priority: "resync", peers: {}, isUrgent: () => urgent.has(name) } as const;
    void currentFlow.run(flow, () => poll(name));
  }
  expect(cloud.flow!.isUrgent()).toBe(false);
  urgent.add("b");
  expect([cloud.calls, cloud.flow!.isUrgent()]).toEqual([["a,b"], true]);
});

test("a joint listing does not answer for what was written after it began", async () => {
  const { cloud, parts, poll } = await polled("a", "b");
  await poll("a");
  parts.b!.read.outdate("b1");
  await poll("b", "b2");
  expect(cloud.calls).toEqual(["a,b"]);
  await poll("b", "b1");
  expect(cloud.calls).toEqual(["a,b", "b"]);
});

test("a cluster that is no longer polled is no longer listed", async () => {
  const { clock, cloud, poll } = await polled("a", "b");
  for (let period = 0; period < 3; period++) {
    await poll("a");
    clock.advanceTo(clock.now() + PERIOD_MS);
  }
  expect(cloud.calls).toEqual(["a,b", "a,b", "a"]);
});

test("rechecks in a busy account share calls, as far as the filter allows, and each gets its own", async () => {
  const { cloud, recheck } = await polled(...FIVE);
  const answers = await Promise.all(FIVE.map((name) => recheck(name)));
  expect(answers).toEqual(FIVE.map((name) => [`${name}1`, `${name}2`]));
  expect(cloud.calls, "the first cannot know that others will ask").toEqual(["a", "b,c,d", "e"]);
});

test("neither an urgent reconcile nor a large cluster shares a call with rechecks", async () => {
  const { clock, cloud, recheck } = await polled(...FIVE);
  cloud.sizes.d = 51;
  await recheck("d");
  clock.advanceTo(clock.now() + RECENT_MS);
  cloud.calls.length = 0;
  await Promise.all(FIVE.map((name) => recheck(name, () => name === "c")));
  expect(cloud.calls).toEqual(["a", "c", "d", "b,e"]);
});

test("a call that rechecks share becomes urgent with any of them", async () => {
  const { cloud, recheck } = await polled(...THREE);
  const urgent = new Set<string>();
  cloud.answer = new Promise(() => {});
  for (const name of THREE) void recheck(name, () => urgent.has(name));
  await expect.poll(() => cloud.calls, { timeout: 30_000 }).toEqual(["a", "b,c"]);
  expect(cloud.flow!.isUrgent()).toBe(false);
  urgent.add("c");
  expect(cloud.flow!.isUrgent()).toBe(true);
});

test("a call that rechecks share does not answer for what was written after they asked", async () => {
  const { clock, cloud, parts, recheck } = await polled(...THREE);
  const rechecks = Promise.all(THREE.map((name) => recheck(name)));
  parts.b!.read.outdate("");
  await rechecks;
  clock.advanceTo(clock.now() + RECENT_MS - 1);
  await Promise.all([recheck("b"), recheck("c")]);
  expect(cloud.calls).toEqual(["a", "b,c", "b"]);
});

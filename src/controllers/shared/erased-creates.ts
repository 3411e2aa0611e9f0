import { hasFinalizer } from "../../capi/finalizers.ts";
import type { Kind } from "../../kube/kind.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { type PendingCreates, pendingCreatesOf } from "../../provider-sdk/pending-creates.ts";
import type { Runtime } from "../../runtime/runtime.ts";

/**
 * `kubectl replace` drops an object's finalizer and annotations. The cloud's tags make up for all of
 * them but the pending creates, so those are kept here until the finalizer is back.
 */
export class ErasedCreates {
  readonly #byUid = new Map<string | undefined, PendingCreates>();

  constructor({ cache }: Runtime, kinds: Kind[]) {
    for (const kind of kinds) {
      cache.of(kind).subscribe(({ before, after }) => {
        if (!before) return;
        const { uid } = before.metadata;
        if (!after || after.metadata.uid !== uid || hasFinalizer(after, kind))
          this.#byUid.delete(uid);
        else if (hasFinalizer(before, kind)) this.#byUid.set(uid, pendingCreatesOf(before));
      });
    }
  }

  of({ metadata }: KubeObject): PendingCreates {
    return this.#byUid.get(metadata.uid) ?? {};
  }
}

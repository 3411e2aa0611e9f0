import type { Subject } from "../../../src/cloud/provider.ts";
import type { Informer } from "../../../src/kube/informer.ts";
import type { CustomObject } from "../../../src/kube/kind.ts";
import { namespaces } from "../../../src/kube/objects.ts";
import { selects } from "../../../src/kube/selector.ts";
import { refuse } from "../../../src/runtime/outcome.ts";
import type { Runtime } from "../../../src/runtime/runtime.ts";
import type { AWSClusterSpec } from "../api/cluster.ts";
import { type AllowedNamespaces, controllerIdentity, MOVE_HIERARCHY } from "../api/identity.ts";

type Identity = CustomObject<{ allowedNamespaces?: AllowedNamespaces }>;

const DEFAULT = "default";

/** Decides whether a cluster may use the manager's own credentials. */
export class Identities {
  readonly #identities: Informer<Identity>;

  constructor(private readonly runtime: Runtime) {
    this.#identities = runtime.cache.of(controllerIdentity);
  }

  async authorize({ spec, metadata }: Subject<AWSClusterSpec>): Promise<void> {
    const { kind = controllerIdentity.kind, name = DEFAULT } = spec.identityRef ?? {};
    if (kind !== controllerIdentity.kind) {
      refuse("UnsupportedField", `spec.identityRef.kind ${kind} is not implemented by Keelson`);
    }
    if (name !== DEFAULT) {
      refuse("InvalidSpec", `spec.identityRef.name must be "${DEFAULT}" for an ${kind}`);
    }
    const identity = this.#identities.get(DEFAULT) ?? (await this.#createDefault());
    const { namespace = "" } = metadata;
    if (!(await this.#allows(identity.spec.allowedNamespaces, namespace))) {
      const field = `spec.allowedNamespaces of ${kind} ${name}`;
      refuse("IdentityNotAllowed", `${field} does not allow namespace ${namespace}`);
    }
  }

  #createDefault(): Promise<Identity> {
    return this.#identities.write(DEFAULT, () =>
      this.runtime.client.create(controllerIdentity, {
        metadata: { name: DEFAULT, labels: MOVE_HIERARCHY },
        spec: { allowedNamespaces: {} },
      }),
    );
  }

  async #allows(allowed: AllowedNamespaces | undefined, namespace: string): Promise<boolean> {
    if (!allowed) return false;
    const { list, selector = {} } = allowed;
    const selective =
      Object.keys(selector.matchLabels ?? {}).length + (selector.matchExpressions?.length ?? 0) > 0;
    if (list?.includes(namespace)) return true;
    // As in CAPA: nothing at all allows everyone, but a list that is there and empty, no one.
    if (!selective) return !list;
    const object = await this.runtime.client.get(namespaces, { name: namespace });
    return selects(selector, object?.metadata.labels);
  }
}

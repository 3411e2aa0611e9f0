import { Agenda, type Backend } from "./backend.ts";
import {
  AwsError,
  edited,
  itemsOf,
  listOf,
  meetsTagFilters,
  type Supplement,
  tagsIn,
} from "./wire.ts";

interface Life {
  createdAt: number;
  deletedAt?: number;
  failure?: string;
  allocationId: string;
  interfaceId: string;
}

/** NAT gateways that take time, can fail, give their address back, and are found by their tags. */
export class NatGateways implements Supplement {
  readonly service = "ec2";
  readonly tick;
  /** The next gateways are accepted and then fail, with these messages. */
  readonly failures: string[] = [];
  readonly #lives = new Map<string, Life>();
  readonly #agenda;

  constructor(private readonly backend: Backend) {
    this.#agenda = new Agenda(backend.clock);
    this.tick = this.#agenda.tick;
  }

  readonly actions: Supplement["actions"] = {
    CreateNatGateway: ({ AllocationId: allocationId }, next) =>
      edited(next(), ({ natGateway }) => {
        const [{ networkInterfaceId: interfaceId }] = itemsOf(natGateway.natGatewayAddressSet);
        const createdAt = this.backend.clock.now();
        const life = { createdAt, allocationId, interfaceId, failure: this.failures.shift() };
        this.#lives.set(natGateway.natGatewayId, life);
        if (life.failure) this.#release(life);
        this.#show(natGateway);
      }),

    DescribeNatGateways: (params, next) =>
      edited(next(), (content) => {
        const filters = listOf(params, "Filter");
        const matching = itemsOf(content.natGatewaySet).filter((gateway) =>
          meetsTagFilters(tagsIn(gateway), filters, "Value"),
        );
        for (const gateway of matching) this.#show(gateway);
        content.natGatewaySet = { item: matching };
      }),

    DeleteNatGateway: ({ NatGatewayId: id }, next) => {
      const life = this.#lives.get(id);
      if (!life) throw new AwsError("NatGatewayNotFound", `NAT gateway ${id} was not found`);
      if (life.deletedAt === undefined && !life.failure) this.#release(life);
      life.deletedAt ??= this.backend.clock.now();
      return next();
    },
  };

  #release({ allocationId, interfaceId }: Life) {
    const { ask, delays } = this.backend;
    this.#agenda.after(delays.natGateway, async () => {
      const { addressesSet } = await ask("ec2", "DescribeAddresses", {
        "AllocationId.1": allocationId,
      });
      await ask("ec2", "DisassociateAddress", {
        AssociationId: itemsOf(addressesSet)[0].associationId,
      });
      await ask("ec2", "DeleteNetworkInterface", { NetworkInterfaceId: interfaceId });
    });
  }

  #show(gateway: any) {
    const { createdAt, deletedAt, failure } = this.#lives.get(gateway.natGatewayId)!;
    const underWay =
      this.backend.clock.now() < (deletedAt ?? createdAt) + this.backend.delays.natGateway;
    gateway.createTime = new Date(createdAt).toISOString();
    if (underWay) gateway.state = deletedAt === undefined ? "pending" : "deleting";
    else if (failure) Object.assign(gateway, { state: "failed", failureMessage: failure });
  }
}

import type { World } from "../../support/world.ts";

export type CloudFault = "throttle" | "server error" | "lose reply";

export interface CloudCall {
  action: string;
  write: boolean;
}

export interface Launched {
  /** The name of its Machine, or of its pool. */
  owner: string;
  alive: boolean;
}

/** Told of what each request asks for, as read from the request itself. */
export interface Referee {
  /** User data, or data that is staged for an instance to fetch. */
  sawData(owner: "pool" | "machine", data: string): void;
  sawRegistration(machine: string): void;
}

/** One emulated account and a manager for it, as the fault suites drive and watch them. */
export interface Target {
  world: World;
  specs: { cluster: object; machine: object; pool: object };
  /** A part of the pool's spec. */
  poolOfType(type: string): object;
  /** The first is the one in `specs`. */
  machineTypes: [string, string];
  intercept(interceptor: (call: CloudCall) => CloudFault | undefined): () => void;
  /** Every instance there has ever been. */
  launched(): Promise<Launched[]>;
  /** The machine type of each live instance of the pool. */
  poolTypes(): Promise<string[]>;
  /** The user data that the pool would launch with. */
  poolData(): Promise<string | undefined>;
  /** Names of Machines. */
  members(): Promise<string[]>;
  /** What exists, with the parts of ids that differ from run to run left out. */
  census(): Promise<string[]>;
  /** Those of the region. The first holds the machines. */
  zones: [string, string, string];
  /** Returns the end of the outage. */
  takeDown(zone: string): () => void;
  /** Whether the load balancer can have members in that zone that its outage hides. */
  hidesMembersIn(zone: string): boolean;
  hideNewResources(ms: number): void;
  pageByOne(): void;
  outOfBand: {
    /** Resolves to whether there was a live instance of that owner. */
    terminate(owner: string): Promise<boolean>;
    dropFirewallRule(): Promise<void>;
    deregister(machine: string): Promise<void>;
  };
}

export interface TargetKind {
  name: string;
  start(referee: Referee): Promise<Target>;
}

export const POOL_NAME = "pool";

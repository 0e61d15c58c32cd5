import type { Handlers } from '../../shared/controller/in-process/handlers.ts';
import { VirtualClock } from '../../demo/world/clock.ts';
import { FakeCloud } from '../../demo/world/cloud.ts';
import { type Random, seededRandom } from '../../demo/world/random.ts';
import type { BindingAction, History, Weather } from './history.ts';

import type { ClusterLife } from './cluster-life.ts';

export const CLUSTER_NAME = 'prod';

export interface Violation {
  invariant: string;
  detail: string;
  /** Seconds into the history. */
  at: number;
}

/** What everything in one history shares. */
export class Stage {
  readonly clock = new VirtualClock();
  readonly cloud: FakeCloud;
  readonly history: History;
  readonly random: Random;
  /** Deleted ones too. */
  readonly lives: ClusterLife[] = [];
  /** Every function instance, by the caller's name on its calls. */
  readonly instances = new Map<string, Instance>();
  /** The cluster and the Service that each of the other controllers' load balancers was made for. */
  readonly others = new Map<string, { life: ClusterLife; name: string; uid: string }>();
  /** The load balancers whose Services are being restored, which the deployed stack must leave. */
  readonly awaitingRestore = new Set<string>();
  /** When each retained NLB was given to another controller. */
  readonly handedOver = new Map<string, number>();
  readonly faults: Record<string, number> = {};
  /** In a history that has bound Services. */
  bindings?: { groups: { arn: string }[]; perform(action: BindingAction): unknown; problems(): string[] };
  weather: Weather;
  violation?: Violation;
  over = false;
  /** Set to follow the history line by line. */
  readonly narrate?: (line: string) => void;

  readonly #start = this.clock.now();
  #unfinished = new Set<() => void>();

  constructor(history: History, narrate?: (line: string) => void) {
    this.history = history;
    this.weather = history.weather;
    this.random = seededRandom(history.dice);
    this.cloud = new FakeCloud(this.clock, { clusterName: CLUSTER_NAME, seed: history.dice, bare: true });
    this.narrate = narrate && ((line) => narrate(`${this.seconds.toFixed(2).padStart(8)} ${line}`));
  }

  get seconds() {
    return (this.clock.now() - this.#start) / 1000;
  }

  /** Throws the dice for one kind of weather. */
  strikes(kind: keyof Weather) {
    const chance = this.weather[kind] ?? 0;
    return chance > 0 && this.random() * 100 < chance;
  }

  count(fault: string, where = '') {
    this.faults[fault] = (this.faults[fault] ?? 0) + 1;
    this.narrate?.(`  ! ${fault} ${where}`);
  }

  /** Only the first counts: what follows may be its consequence. */
  violate(invariant: string, detail: string) {
    if (this.violation) return;
    this.violation = { invariant, detail, at: this.seconds };
    this.narrate?.(`VIOLATION ${invariant}: ${detail}`);
  }

  /** Does something after `ms`, or when the faults stop if that is sooner. */
  later(ms: number, act: () => void) {
    const once = () => this.#unfinished.delete(once) && !this.violation && act();
    this.#unfinished.add(once);
    this.clock.after(ms, once);
  }

  finishAll() {
    for (const act of this.#unfinished) act();
  }
}

/** One of Lambda's execution environments: it runs one invocation at a time, and has its own caches. */
export interface Instance {
  caller: string;
  installation: { life: ClusterLife };
  /** An operator's command has none. */
  handlers?: Handlers;
  /** When its present invocation began. It cannot know of anything that happened only before. */
  began: number;
  /** None of its calls is made or answered any more. */
  dead: boolean;
  /** Ends its invocation with an error, at once or only at the function's timeout. */
  kill(silently: boolean): void;
}

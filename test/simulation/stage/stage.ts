import { VirtualClock } from '../../../demo/world/clock.ts';
import { type Call, FakeCloud } from '../../../demo/world/cloud.ts';
import { type Random, seededRandom } from '../../../demo/world/random.ts';
import { SECOND } from '../../../shared/core/clock.ts';
import type { Circumstances, Weather } from './circumstances.ts';
import type { ClusterLife } from './cluster-life.ts';

export const CLUSTER_NAME = 'prod';

export interface Violation {
  invariant: string;
  detail: string;
  /** Seconds into the history. */
  at: number;
}

/** Whoever makes calls: one of Lambda's execution environments, an operator's command, or another controller. */
export interface Actor {
  caller: string;
  role: 'stack' | 'handover' | 'clean-up' | 'other command' | 'peer';
  /** The cluster that it asks, if it asks one of this name. */
  life?: ClusterLife;
  /** When its present invocation began. It cannot know of anything that happened only before. */
  began: number;
  /** None of its calls is made or answered any more. */
  dead: boolean;
  /** Ends its invocation with an error, at once or only at the function's timeout. */
  kill(silently: boolean): void;
}

/** One change to AWS or to Kubernetes, by anybody but a user. */
export interface Write {
  by: Actor;
  what: string;
  /** Set for berth's calls to AWS. */
  call?: Call;
  /** Set for berth's patches of a Service. */
  service?: string;
}

/** Looks at the state just before a write. What it returns looks just after, and nothing else runs in between. */
export type Observer = (write: Write) => (() => void) | undefined;

/** What everything in one history shares. */
export class Stage {
  readonly clock = new VirtualClock();
  readonly cloud: FakeCloud;
  readonly history: Circumstances;
  readonly random: Random;
  /** Deleted ones too. */
  readonly lives: ClusterLife[] = [];
  /** By the caller's name on their calls. */
  readonly actors = new Map<string, Actor>();
  readonly observers: Observer[] = [];
  /** Called with each new cluster, before it has a node. */
  readonly onCluster: ((life: ClusterLife) => void)[] = [];
  /** What people do once the faults have stopped, because the manual tells them to. */
  readonly chores: (() => Promise<void>)[] = [];
  /** How often each fault, and each rare event, has happened. */
  readonly counts: Record<string, number> = {};
  /** The Service that the last step was about. */
  subject = 'web';
  /** Whose write is being made. */
  writer?: Actor;
  /** Set while a request takes effect that its sender has long given up on. */
  isLate = false;
  writes = 0;
  weather: Weather;
  violation?: Violation;
  over = false;
  /** Set to follow the history line by line. */
  readonly narrate?: (line: string) => void;

  readonly #start = this.clock.now();
  #unfinished = new Set<() => void>();

  constructor(history: Circumstances, narrate?: (line: string) => void) {
    this.history = history;
    this.weather = history.weather;
    this.random = seededRandom(history.dice);
    this.cloud = new FakeCloud(this.clock, { clusterName: CLUSTER_NAME, seed: history.dice, bare: true });
    this.narrate = narrate && ((line) => narrate(`${this.seconds.toFixed(2).padStart(8)} ${line}`));
  }

  get seconds() {
    return (this.clock.now() - this.#start) / 1000;
  }

  /** How far behind AWS's listings may be. */
  get lagMs() {
    return this.history.weather.lagSeconds * SECOND;
  }

  /** Throws the dice for one kind of weather. */
  strikes(kind: keyof Weather) {
    const chance = this.weather[kind];
    return chance > 0 && this.random() * 100 < chance;
  }

  count(fault: string, where = '') {
    this.counts[fault] = (this.counts[fault] ?? 0) + 1;
    this.narrate?.(`  ! ${fault} ${where}`);
  }

  /** Only the first counts: what follows may be its consequence. */
  violate(invariant: string, detail: string) {
    if (this.violation) return;
    this.violation = { invariant, detail, at: this.seconds };
    this.narrate?.(`VIOLATION ${invariant}: ${detail}`);
  }

  blame({ what, by }: Write, invariant: string, detail: string) {
    this.violate(invariant, `${what} by ${by.caller}: ${detail}`);
  }

  /** `act` must have its effect before it returns. */
  observe<T>(write: Write, act: () => T): T {
    const afterwards = this.observers.map((observer) => observer(write));
    this.writer = write.by;
    try {
      return act();
    } finally {
      this.writer = undefined;
      this.writes++;
      for (const look of afterwards) look?.();
    }
  }

  /** Resolves to whether `holds` came true in time. A violation ends the wait. */
  async waitFor(holds: () => unknown, maxMs: number) {
    const end = this.clock.now() + maxMs;
    const cancel = this.clock.after(maxMs, () => {});
    await this.clock.until(() => this.violation ?? (holds() || this.clock.now() >= end), maxMs + SECOND);
    cancel();
    return Boolean(holds());
  }

  /** Does something after `ms`, or when the faults stop if that is sooner. */
  later(ms: number, act: () => void) {
    const once = () => this.#unfinished.delete(once) && !this.violation && act();
    this.#unfinished.add(once);
    this.clock.after(ms, once);
  }

  async close() {
    this.over = true;
    // Node keeps a combined abort signal, and so the whole history, until it has aborted.
    for (const actor of this.actors.values()) actor.kill(false);
    await this.clock.advance(0);
  }

  finishAll() {
    for (const act of this.#unfinished) act();
  }
}

/** State that only some letters and invariants share. Each history has its own. */
export function perStage<T>(make: (stage: Stage) => T) {
  const states = new WeakMap<Stage, T>();
  return (stage: Stage) => {
    if (!states.has(stage)) states.set(stage, make(stage));
    return states.get(stage)!;
  };
}

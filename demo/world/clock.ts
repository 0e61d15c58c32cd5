import { type Clock, MINUTE } from '../../shared/core/clock.ts';

export const EPOCH = Date.parse('2026-06-01T09:00:00Z');

interface Timer {
  at: number;
  fire: () => void;
}

/** How many turns of the event loop a promise gets when no timer is left that could settle it. */
const IDLE_TURNS = 10_000;

const turn = () => new Promise((resolve) => setImmediate(resolve));

/** Time that passes only when asked to. Timers fire by due time, then in the order they were set. */
export class VirtualClock implements Clock {
  #now: number;
  /** Latest first, so that the next one pops off the end. */
  #timers: Timer[] = [];

  constructor(start = EPOCH) {
    this.#now = start;
  }

  now = () => this.#now;

  sleep = (ms: number, signal?: AbortSignal) =>
    new Promise<void>((resolve) => {
      if (signal?.aborted) return resolve();
      const wake = () => {
        cancel();
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const cancel = this.after(ms, wake);
      signal?.addEventListener('abort', wake);
    });

  /** Calls `fire` after `ms`. Returns a function that cancels it. */
  after(ms: number, fire: () => void) {
    if (Number.isNaN(ms)) throw new Error('A timer was set for NaN milliseconds');
    const timer = { at: this.#now + Math.max(0, Math.ceil(ms)), fire };
    let [low, high] = [0, this.#timers.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#timers[middle]!.at > timer.at) low = middle + 1;
      else high = middle;
    }
    this.#timers.splice(low, 0, timer);
    return () => {
      if (timer.at < this.#now) return;
      const index = this.#timers.lastIndexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  }

  get pendingTimers() {
    return this.#timers.length;
  }

  async advance(ms: number) {
    await this.#runUntil(() => false, ms);
  }

  /** Lets time pass until `predicate` holds, and returns how long that took. Throws after `maxMs`. */
  async until(predicate: () => unknown, maxMs = 30 * MINUTE) {
    const start = this.#now;
    if (await this.#runUntil(predicate, maxMs)) return this.#now - start;
    throw new Error(`Still false after ${maxMs / 1000} s of virtual time: ${predicate.toString()}`);
  }

  /** Lets time pass until `promise` settles, and settles as it does. */
  async run<T>(promise: Promise<T>, maxMs = 24 * 60 * MINUTE): Promise<T> {
    let settled = false;
    const done = () => (settled = true);
    promise.then(done, done);
    const end = this.#now + maxMs;
    for (let idle = 0; idle < IDLE_TURNS;) {
      await turn();
      if (settled) return promise;
      if (this.#fireNext(end)) idle = 0;
      else idle++;
    }
    throw new Error(
      `The promise is still pending, and no timer is due within ${maxMs / 1000} s of its start`,
    );
  }

  async #runUntil(predicate: () => unknown, maxMs: number) {
    const end = this.#now + maxMs;
    do {
      await turn();
      if (predicate()) return true;
    } while (this.#fireNext(end));
    this.#now = Math.max(this.#now, end);
    return Boolean(predicate());
  }

  #fireNext(end: number) {
    const timer = this.#timers.at(-1);
    if (!timer || timer.at > end) return false;
    this.#timers.pop();
    this.#now = Math.max(this.#now, timer.at);
    timer.fire();
    return true;
  }
}

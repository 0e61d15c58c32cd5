import { SECOND } from '../../../shared/core/clock.ts';
import { withoutDeadline } from '../../../shared/core/retry.ts';
import { noLag } from '../../../demo/world/aws/account.ts';
import { lostReply, serverError, throttled } from '../../../demo/world/cloud.ts';
import { connectionError, type FakeCluster, refusal } from '../../../demo/world/cluster.ts';
import { CALM, type CrashPoint } from './circumstances.ts';
import { installationsOf } from './installation.ts';
import type { Stage } from './stage.ts';

const REQUEST_TIMEOUT_MS = 20 * SECOND;

const never = () => new Promise<never>(() => {});

/** How one API fails. */
interface Failures<T> {
  error(): T;
  throttle(): T;
  lost(): Error;
}

/** Brings the history's weather down on every call, event and message. */
export class Faults {
  /** What was called since `crashAt` or the start. */
  calls: string[] = [];
  #crashPoint?: CrashPoint;
  readonly #stage: Stage;

  constructor(stage: Stage) {
    this.#stage = stage;
    const { cloud, weather, random } = stage;
    const { lagMs } = stage;
    for (const service of ['ec2', 'elb'] as const) {
      cloud.lag[service] = { newMs: lagMs * random(), staleChance: weather.stale / 100, staleMs: lagMs };
    }
    cloud.onStaleRead = () => stage.count('stale read');
    cloud.failsEntry = () => stage.strikes('error') && (stage.count('failed batch entry'), true);
    cloud.intercept(({ caller, service, action }, proceed) =>
      this.#around(caller, action, proceed, {
        error: () => Promise.reject(serverError()),
        throttle: () => Promise.reject(throttled(service)),
        lost: lostReply,
      }),
    );
    stage.onCluster.push(({ cluster }) => this.#afflict(cluster));
    this.#connect();
  }

  #afflict(cluster: FakeCluster) {
    cluster.intercept(({ caller, method, path }, proceed) =>
      this.#around(caller, `${method} ${path}`, proceed, {
        error: async () => refusal(500),
        throttle: async () => refusal(429),
        lost: () => connectionError('ECONNRESET'),
      }),
    );
  }

  /** Carries what SQS and EventBridge accepted to the stack that it was sent to. */
  #connect() {
    const installations = installationsOf(this.#stage);
    const { cloud, clock, random } = this.#stage;
    const ctx = withoutDeadline({ clock, random, deadline: Infinity });
    const portsOf = (address = '') => installations.find(({ id }) => id === address.split('/')[0])!.ports;
    cloud.onEvent = ({ EventBusName, DetailType, Detail }) => {
      const event = { 'detail-type': DetailType, detail: JSON.parse(Detail!) } as never;
      this.#carry('event', () => portsOf(EventBusName).bus.publish([event], ctx));
    };
    cloud.onMessage = (url, entry) => {
      const { MessageBody, MessageGroupId: groupId, MessageDeduplicationId: deduplicationId } = entry;
      const message = { body: MessageBody!, groupId, deduplicationId, delaySeconds: entry.DelaySeconds };
      if (url.endsWith('.fifo')) void portsOf(url).work.send([message], ctx);
      else this.#carry('message', () => portsOf(url).delay.send([message], ctx));
    };
  }

  crashAt(point: CrashPoint | undefined) {
    this.calls = [];
    this.#crashPoint = point;
  }

  stop() {
    const stage = this.#stage;
    stage.weather = CALM;
    stage.cloud.lag = { ec2: noLag(), elb: noLag() };
    stage.finishAll();
  }

  #carry(what: string, deliver: () => Promise<void>) {
    const stage = this.#stage;
    if (!stage.strikes('mishandle')) return void deliver();
    const mishap = ['lost', 'repeated', 'reordered'][Math.floor(stage.random() * 3)];
    stage.count(`${mishap} ${what}`);
    if (mishap === 'repeated') void deliver();
    if (mishap !== 'lost') stage.later(stage.random() ** 3 * 400 * SECOND, () => void deliver());
  }

  async #around<T>(
    caller: string,
    call: string,
    proceed: () => Promise<T>,
    fail: Failures<Promise<T>>,
  ): Promise<T> {
    const stage = this.#stage;
    const instance = stage.actors.get(caller)!;
    if (instance.dead) return never();
    const planned = this.calls.push(call) - 1 === this.#crashPoint?.call ? this.#crashPoint : undefined;
    const where = stage.narrate && `${caller} ${call}`;
    const takeEffect = () => proceed().catch(() => undefined);

    const isRead = /^(Describe|Get|GET)/.test(call);
    // A command makes hundreds of reads, and would never reach its later writes.
    if (planned ?? ((instance.role === 'stack' || !isRead) && stage.strikes('crash'))) {
      const [after, silently] = planned
        ? [planned.after, false]
        : [stage.random() < 0.5, stage.random() < 0.3];
      if (after) await takeEffect();
      stage.count(`${silently ? 'timeout' : 'crash'} ${after ? 'after' : 'before'} a call`, where);
      instance.kill(silently);
      return never();
    }
    if (stage.strikes('throttle')) return (stage.count('throttled call', where), fail.throttle());
    if (stage.strikes('error')) return (stage.count('server error', where), fail.error());
    if (!isRead && stage.strikes('late')) {
      stage.count('request that took effect after its timeout', where);
      stage.later(REQUEST_TIMEOUT_MS * (1 + 3 * stage.random()), () => {
        stage.isLate = true;
        void takeEffect();
        stage.isLate = false;
      });
      await stage.clock.sleep(REQUEST_TIMEOUT_MS);
      throw fail.lost();
    }
    if (stage.strikes('lostReply') && !call.includes('watch=')) {
      await takeEffect();
      stage.count('lost reply', where);
      if (stage.random() < 0.2) await stage.clock.sleep(REQUEST_TIMEOUT_MS);
      throw fail.lost();
    }
    return proceed();
  }
}

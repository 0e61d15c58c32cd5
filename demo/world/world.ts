import type { ClusterConnector } from '../../shared/cluster/connect.ts';
import { describeCluster } from '../../shared/aws/eks.ts';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import {
  localHandlers,
  type Handlers,
  type LocalRuntime,
  type Ports,
} from '../../shared/controller/in-process/handlers.ts';
import { LocalStack } from '../../shared/controller/in-process/stack.ts';
import type { Fields, Log } from '../../shared/core/log.ts';
import { EVENT } from '../../shared/core/deployment.ts';
import { parseSettings, type SettingsInput } from '../../shared/core/settings.ts';
import type { CallContext } from '../../shared/core/retry.ts';
import { VirtualClock } from './clock.ts';
import { FakeCloud } from './cloud.ts';
import { FakeCluster } from './cluster.ts';
import { launchNode } from './fixtures.ts';
import { seededRandom } from './random.ts';

export interface WorldOptions {
  nodes?: number;
  seed?: number;
  settings?: Partial<SettingsInput>;
  /** Whether the cluster is an EKS cluster, found through DescribeCluster. */
  eks?: boolean;
  /** Skips the SDK's middleware, for speed. */
  bare?: boolean;
  /** Stands in for `localHandlers`, to inject faults or to forget caches. */
  handlers?: (runtime: LocalRuntime, ports: Ports) => Handlers;
}

export interface LogEntry extends Fields {
  level: keyof Log;
  message: string;
  time: number;
}

/** The real handlers on the in-memory cloud and cluster. */
export class World {
  readonly clock = new VirtualClock();
  readonly cloud: FakeCloud;
  /** Assign another to rebuild the cluster under the same name. */
  cluster: FakeCluster;
  readonly logs: LogEntry[] = [];
  readonly metrics: { name: string; value: number }[] = [];
  readonly runtime: LocalRuntime;
  readonly ctx: CallContext;
  stack: LocalStack | undefined;
  readonly #handlers: NonNullable<WorldOptions['handlers']>;

  constructor({
    nodes = 3,
    seed = 0,
    settings,
    eks = false,
    bare = true,
    handlers = localHandlers,
  }: WorldOptions = {}) {
    const { clock } = this;
    const clusterName = settings?.clusterName ?? 'prod';
    this.cloud = new FakeCloud(clock, { clusterName, seed, bare });
    this.cluster = new FakeCluster(clock, { seed });
    this.#handlers = handlers;
    this.ctx = { clock, random: seededRandom(seed), deadline: Infinity };
    if (eks) this.cloud.addEksCluster(clusterName);
    for (let count = 0; count < nodes; count++) launchNode(this);

    const clients = this.cloud.clients('berth');
    const connector: ClusterConnector = async (ctx) => {
      const found = eks ? await describeCluster({ ...ctx, ...clients }, clusterName) : undefined;
      return eks && !found ? undefined : { transport: this.cluster.transport, arn: found?.arn };
    };
    const at = (level: keyof Log) => (message: string, fields?: Fields) =>
      void this.logs.push({ ...fields, level, message, time: clock.now() });
    this.runtime = {
      settings: parseSettings({ clusterName, vpcId: this.cloud.layout.vpcId, ...settings }),
      log: { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') },
      metric: (name, value) => void this.metrics.push({ name, value }),
      connector,
      clients,
      clock,
    };
  }

  #newStack() {
    return new LocalStack({
      ...this.ctx,
      log: this.runtime.log,
      handlers: (ports) => this.#handlers(this.runtime, ports),
    });
  }

  /** Starts berth with empty caches. Without its schedules it only works off what is sent to it. */
  launch({ schedules = true } = {}) {
    this.stack = this.#newStack();
    if (schedules) this.stack.start();
    return this.stack;
  }

  /** Starts berth, and lets its first sweep finish. */
  async start() {
    this.launch();
    await this.settle();
    return this;
  }

  async stop() {
    if (this.stack) await this.clock.run(this.stack.stop());
    this.stack = undefined;
  }

  /** Runs until the queues are empty, but for what is due more than a minute ahead. */
  async settle(maxMs = 15 * MINUTE) {
    await this.clock.advance(SECOND / 10 + 5 * this.cluster.latencyMs);
    await this.clock.until(() => this.stack?.isIdle(MINUTE) ?? true, maxMs);
  }

  /** One sweep and the reconciles that it asks for, whether berth is running or not. */
  async sweep() {
    const running = this.stack;
    this.stack ??= this.#newStack();
    this.stack.deliver({
      'detail-type': EVENT.sweep,
      detail: { cluster: this.runtime.settings.clusterName },
    });
    await this.settle();
    if (!running) await this.stop();
  }

  /** The messages of a Service's Warning Events. */
  warnings(key: string): string[] {
    return this.cluster
      .events(key)
      .filter(({ type }) => type === 'Warning')
      .map(({ message }) => message ?? '');
  }
}

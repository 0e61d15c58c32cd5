// An operator's commands. They run beside the stacks and each other, under the same faults.
import { FakeCluster, type KubeObject, refusal } from '../../../demo/world/cluster.ts';
import type { AwsRuntime } from '../../../shared/cluster/connect.ts';
import { MINUTE, SECOND } from '../../../shared/core/clock.ts';
import { ConfigurationError, Failure } from '../../../shared/core/failure.ts';
import type { CallContext } from '../../../shared/core/retry.ts';
import type { Transport } from '../../../shared/kube/transport.ts';
import type { ClusterLife } from './cluster-life.ts';
import type { Scene } from './scene.ts';
import { handoverOf } from './shape.ts';
import { type Actor, CLUSTER_NAME, perStage, type Stage } from './stage.ts';

export const KUBECONFIGS = ['own', 'own', 'the twin', 'unrelated', 'none', 'no nodes'] as const;
export type Kubeconfig = (typeof KUBECONFIGS)[number];

/** The moments of a handover that last too briefly for chance to hit them. */
export const MOMENTS = {
  'between classes': ({ spec }) => spec.type !== 'LoadBalancer',
  'in its new class': ({ spec, status }) => spec.type === 'LoadBalancer' && !status.loadBalancer.ingress,
  'while berth serves': (service) => handoverOf(service)?.reason === 'Serving',
} satisfies Record<string, (service: KubeObject) => boolean>;

/** A point in a command's run: just after so many writes, or at a moment of a handover. */
export type Cue = number | keyof typeof MOMENTS;

export interface Command extends Actor {
  verb: string;
  /** The Service that it was told to work on. */
  service?: string;
  killedAt?: Cue;
  /** The clusters that the operator has declared finished. */
  tearsDown?: ClusterLife[];
  /** The ids of what the report that printed this command has listed as leaks. */
  listed?: string[];
  writes: number;
  /** Set once it has ended: `done`, `killed`, or why it has failed. */
  outcome?: string;
  /** Ctrl-C. */
  interrupt(): void;
}

export function hasReached({ writes, life, service: name }: Command, cue: Cue) {
  if (typeof cue === 'number') return writes >= cue;
  const service = name && life?.cluster.service(name);
  return !!service && MOMENTS[cue](service);
}

export const commandsOf = perStage((stage) => {
  const commands: Command[] = [];
  stage.observers.push(({ by }) => {
    const command = commands.find((each) => each === by);
    if (!command) return undefined;
    return () => {
      command.writes++;
      if (command.killedAt !== undefined && hasReached(command, command.killedAt)) command.kill(false);
    };
  });
  return { all: commands, onStart: [] as ((command: Command) => (() => void) | undefined)[] };
});

export const runningCommands = (stage: Stage) => commandsOf(stage).all.filter(({ outcome }) => !outcome);

export const asCommand = (by: Actor) => by as Partial<Command>;

function connect({ stage, life: own }: Scene, kubeconfig: Kubeconfig, caller: string) {
  if (kubeconfig === 'none') return {};
  if (kubeconfig === 'unrelated') {
    return { transport: new FakeCluster(stage.clock, { seed: caller }).transport };
  }
  const twin = stage.lives.find((each) => each !== own && !each.deletedAt);
  const life = (kubeconfig === 'the twin' && twin) || own;
  const send = life.cluster.transportFor(caller);
  const transport: Transport = async (request) =>
    kubeconfig === 'no nodes' && request.path.includes('/nodes') ? refusal(403) : send(request);
  return { life, transport };
}

/** After two minutes a command looks only every half minute. Its long waits would otherwise take most of a run's time. */
function slowingClock({ clock }: Stage): CallContext['clock'] {
  const from = clock.now() + 2 * MINUTE;
  const sleep = (ms: number, signal?: AbortSignal) =>
    clock.sleep(ms === 5 * SECOND && clock.now() > from ? 30 * SECOND : ms, signal);
  return { now: clock.now, sleep };
}

type Options = Pick<Command, 'verb' | 'role' | 'service' | 'killedAt' | 'tearsDown' | 'listed'> & {
  kubeconfig?: Kubeconfig;
  /** Where the flags differ from the stack's settings. */
  flags?: Partial<AwsRuntime['settings']>;
};

export function startCommand(
  scene: Scene,
  { kubeconfig = 'own', flags, ...options }: Options,
  perform: (runtime: AwsRuntime, ctx: CallContext, command: Command) => Promise<unknown>,
) {
  const { stage, cloud, installation } = scene;
  const caller = `operator/${options.verb}#${stage.actors.size}`;
  const { life, transport } = connect(scene, kubeconfig, caller);
  const say = (message: string) => stage.over || stage.narrate?.(`  ${caller} ${message}`);
  const ctrlC = new AbortController();
  const end = (outcome: string) => {
    if (command.outcome || stage.over) return;
    command.outcome = outcome;
    say(`ends: ${outcome}`);
    stage.count(`${options.verb} that ${{ done: 'finished', killed: 'was killed' }[outcome] ?? 'failed'}`);
    for (const look of atEnd) look?.();
  };
  const command: Command = {
    ...options,
    caller,
    life,
    began: stage.clock.now(),
    writes: 0,
    dead: false,
    kill: () => ((command.dead = true), end('killed')),
    interrupt: () => ctrlC.abort(),
  };
  const { all, onStart } = commandsOf(stage);
  const atEnd = onStart.map((observer) => observer(command));
  all.push(command);
  stage.actors.set(caller, command);

  const runtime: AwsRuntime = {
    settings: { ...installation.settings, ...flags },
    log: { debug: say, info: say, warn: say, error: say },
    clients: cloud.clients(caller),
    connector: async () => {
      if (!transport) throw new Failure('blocked', 'No kubeconfig');
      return { transport, arn: life?.eks ? cloud.eksClusters.get(CLUSTER_NAME)?.arn : undefined };
    },
  };
  const ctx = { clock: slowingClock(stage), random: stage.random, deadline: Infinity, signal: ctrlC.signal };
  perform(runtime, ctx, command).then(
    () => end('done'),
    (error: Error) => {
      if (!(error instanceof Failure || error instanceof ConfigurationError)) {
        stage.violate('no handler has a bug', String(error.stack));
      }
      end(error.message);
    },
  );
  return command;
}

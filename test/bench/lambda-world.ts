import { CONCURRENCY } from '../../shared/core/deployment.ts';
import assert from 'node:assert/strict';
import { omit } from 'es-toolkit';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import type { Queue } from '../../shared/queue/ports.ts';
import { localHandlers, type Handlers } from '../../shared/controller/in-process/handlers.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import { serves } from '../../demo/world/trace.ts';
import { World, type WorldOptions } from '../../demo/world/world.ts';

/** `warm`: each concurrent worker keeps a cache of its own. `cold`: every invocation starts with none. */
export type Caches = 'warm' | 'cold';

/** The caller of what `sweep` and `watch` ask of AWS, which they do whether or not anything changes. */
export const BACKGROUND = 'berth in the background';

export const CALL_MS = 100;
const KUBERNETES_MS = 5;

/** About the pace of `kubectl apply` on one file. */
const OBJECT_EVERY_MS = 10;

export interface LambdaWorldOptions extends Omit<WorldOptions, 'handlers'> {
  caches?: Caches;
  /** Sees each batch that `reconcile` is invoked with. */
  onBatch?: (bodies: string[]) => void;
}

/** berth on the in-memory cloud, remembering no more than its functions could in Lambda. */
export function lambdaWorld({ caches = 'warm', onBatch, ...options }: LambdaWorldOptions = {}): World {
  const world = new World({
    ...options,
    handlers: (runtime, inProcess) => {
      // SQS knows only delays of whole seconds.
      const send: Queue['send'] = (messages, ctx) =>
        inProcess.delay.send(
          messages.map((each) => omit(each, ['due'])),
          ctx,
        );
      const ports = { ...inProcess, delay: { send } };
      let [workers, percent] = [[] as Handlers[], 0];
      return {
        ...localHandlers({ ...runtime, clients: world.cloud.clients(BACKGROUND) }, ports),
        reconcile(bodies, ctx, worker) {
          onBatch?.(bodies);
          if (percent !== runtime.settings.rateLimitPercent) {
            [workers, percent] = [[], runtime.settings.rateLimitPercent];
          }
          if (caches === 'cold' || !workers[worker]) {
            workers[worker] = localHandlers(runtime, ports, CONCURRENCY.reconcile);
          }
          return workers[worker].reconcile(bodies, ctx, worker);
        },
      };
    },
  });
  world.cloud.latencyMs = CALL_MS;
  world.cluster.latencyMs = KUBERNETES_MS;
  world.cloud.quotas.loadBalancers = Infinity;
  world.cloud.quotas.securityGroups = Infinity;
  return world;
}

export const serviceNames = (count: number) => Array.from({ length: count }, (_, index) => `app-${index}`);

export async function oneByOne(world: World, names: string[], act: (name: string) => unknown) {
  for (const name of names) {
    act(name);
    await world.clock.advance(OBJECT_EVERY_MS);
  }
}

export function createServices(world: World, names: string[]) {
  return oneByOne(world, names, (name) =>
    world.cluster.apply(serviceManifest(name, {}, { scheme: 'internet-facing' })),
  );
}

/** A figure counts only if the work was done. */
export function assertAllServe(world: World, names: string[]) {
  assert.deepEqual(world.cloud.gaps, []);
  assert.deepEqual(
    names.filter((name) => !serves(world, name)),
    [],
    'some Services do not serve',
  );
}

/** For a benchmark's set-up. The workers start afresh afterwards. */
export async function unpaced(world: World, setUp: () => unknown) {
  const { settings } = world.runtime;
  const { rateLimitPercent } = settings;
  settings.rateLimitPercent = 1e6;
  await setUp();
  await world.settle();
  settings.rateLimitPercent = rateLimitPercent;
}

/** A world in which `count` Services have come up, and all is quiet. */
export async function worldServing(count: number, options?: LambdaWorldOptions): Promise<World> {
  const world = await lambdaWorld(options).start();
  await unpaced(world, () => createServices(world, serviceNames(count)));
  assertAllServe(world, serviceNames(count));
  return world;
}

export function addPort(world: World, name: string, port: number) {
  world.cluster.edit(name, ({ spec }) => spec.ports.push({ name: `port-${port}`, port, targetPort: 8081 }));
}

/** Whether every target group of berth's holds exactly as many targets as there are nodes. */
export function allNodesRegistered({ cloud, cluster }: World) {
  const nodes = cluster.nodes().length;
  return cloud.targetGroups
    .all()
    .every(({ id, tags }) => !tags['berth/service'] || cloud.targetsOf(id).length === nodes);
}

/** Resolves to the seconds until `done`, which is too costly to ask at every timer. */
export async function secondsUntil({ clock }: World, done: () => boolean): Promise<number> {
  const start = clock.now();
  while (!done()) {
    if (clock.now() - start > 30 * MINUTE) throw new Error(`Still false after 30 minutes: ${String(done)}`);
    await clock.advance(SECOND / 4);
  }
  return (clock.now() - start) / SECOND;
}

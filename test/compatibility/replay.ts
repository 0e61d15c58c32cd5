import { escapeRegExp } from 'es-toolkit';
import { keyOf } from '../../demo/world/kube/store.ts';
import type { World, WorldOptions } from '../../demo/world/world.ts';
import { madeBy, type Recording } from './recording.ts';
import { changeBackends, prepare, SETTINGS, SITE_ACTIONS } from './site.ts';

/** Maps the ids in a recording to those that the in-memory cloud chooses today. */
class Ids {
  readonly #changed = new Map<string, string>();

  learn(old: string[], fresh: string[]) {
    for (const [index, id] of old.entries()) if (id !== fresh[index]) this.#changed.set(id, fresh[index]!);
  }

  /** Also finds the ids inside a tag's value, a condition's JSON or a message's body. */
  translate<T>(value: T): T {
    if (this.#changed.size === 0 || value === undefined) return value;
    const known = new RegExp(`\\b(${[...this.#changed.keys()].map(escapeRegExp).join('|')})\\b`, 'g');
    return JSON.parse(JSON.stringify(value).replaceAll(known, (id) => this.#changed.get(id)!));
  }
}

/**
 * The cloud and the cluster as the release left them. berth is not running. `workOffQueues` starts berth with the
 * release's messages, and with no `watch` and no sweep that could do their work for them.
 */
export async function replay<W extends World>(recording: Recording, Kind: new (options: WorldOptions) => W) {
  const { given, options } = recording;
  const world = new Kind({ nodes: 0, ...options, settings: { ...SETTINGS, ...options?.settings } });
  const { cloud, cluster, clock } = world;
  Object.assign(cloud.timing, recording.timing);
  cluster.store.put('namespaces', { metadata: { name: 'kube-system', uid: recording.clusterUid } });

  const ids = new Ids();
  if (given) ids.learn(Object.values(given).flat(), Object.values(prepare(world)).flat());
  for (const { service, action, input, made, at = 0 } of recording.writes) {
    if (at > clock.now()) await clock.advance(at - clock.now());
    const fresh =
      service === 'site'
        ? (SITE_ACTIONS as any)[action](world, ids.translate(input))
        : madeBy(action, (cloud[service] as any)[action](ids.translate(input)));
    ids.learn(made, fresh);
  }
  for (const resource of ['pods', 'events', 'targetgroupbindings', 'services'] as const) {
    for (const object of ids.translate(recording[resource] ?? [])) cluster.store.put(resource, object);
  }
  // Has Kubernetes write the EndpointSlices.
  for (const { metadata } of recording.services) cluster.apply(cluster.service(keyOf(metadata))!);
  if (given) changeBackends(world);
  await clock.advance(recording.time - clock.now());

  const { work, delay, later = [] } = ids.translate(recording.queued);
  const workOffQueues = async () => {
    const stack = world.launch({ schedules: false });
    await stack.work.send(work.map((body) => ({ body, groupId: JSON.parse(body).service ?? 'cluster' })));
    await stack.delay.send([...delay.map((body) => ({ body })), ...later]);
    await world.settle();
  };
  return Object.assign(world, { workOffQueues });
}

// A recording holds what one release stored, as the requests that stored it. Replaying those, and not the
// in-memory cloud's records, keeps it valid however that cloud changes.
import { readdirSync, readFileSync } from 'node:fs';
import type { KubeObject } from '../../demo/world/cluster.ts';
import { launchNode, launchPod } from '../../demo/world/fixtures.ts';
import { World } from '../../demo/world/world.ts';

export interface Write {
  service: 'ec2' | 'elb' | 'classic';
  action: string;
  input: object;
  /** The ids, ARNs and DNS names that AWS chose. */
  made: string[];
}

export interface Recording {
  time: number;
  clusterUid: string;
  /** What `prepare` returned. */
  given: ReturnType<typeof prepare>;
  writes: Write[];
  services: KubeObject[];
  queued: { work: string[]; delay: string[] };
}

/** The folders of the recorded releases, such as `format-1`. */
export const FORMATS = readdirSync(new URL('.', import.meta.url)).filter((name) =>
  name.startsWith('format-'),
);

export function recorded<T>(format: string, name: 'stored' | 'interface' | 'commands'): T {
  return JSON.parse(readFileSync(new URL(`${format}/${name}.json`, import.meta.url), 'utf8'));
}

export const SETTINGS = { defaultTags: { env: 'test' } };

/** Adds what users bring themselves, before berth starts. */
export function prepare(world: World) {
  const { cloud } = world;
  const ports = [{ name: 'web', containerPort: 8080 }];
  return {
    ...cloud.layout,
    instances: ['a', 'b', 'c'].map((name) => launchNode(world, { name, labels: { pool: name } }).instanceId),
    pods: ['pods', 'named', 'local'].map(
      (app) => launchPod(world, { name: app, labels: { app }, ports }).address,
    ),
    certificates: [cloud.addCertificate(), cloud.addCertificate()],
    elasticIp: cloud.addElasticIp(),
    ownGroup: cloud.addNodeGroup('own'),
  };
}

/** The changes that the release had only queued when it was replaced. */
export function changeBackends(world: World) {
  world.cluster.editNode('c', ({ metadata }) => (metadata.labels!.pool = 'a'));
  launchPod(world, { name: 'late', labels: { app: 'pods' } });
}

export function madeBy(action: string, output: any): string[] {
  if (!action.startsWith('Create')) return [];
  const {
    GroupId,
    LoadBalancers: [balancer] = [],
    TargetGroups: [group] = [],
    Listeners: [listener] = [],
  } = output;
  const ids = [GroupId, balancer?.LoadBalancerArn, balancer?.DNSName.toLowerCase(), group?.TargetGroupArn];
  return [...ids, listener?.ListenerArn].filter(Boolean);
}

/** The cloud and the cluster as the release left them. berth is not running. */
export async function replay(recording: Recording) {
  const world = new World({ nodes: 0, settings: SETTINGS });
  const { cloud, cluster, clock } = world;
  cluster.store.put('namespaces', { metadata: { name: 'kube-system', uid: recording.clusterUid } });
  const ids = new Map<string, string>();
  const learn = (old: string[], fresh: string[]) => old.forEach((id, index) => ids.set(id, fresh[index]!));
  const translated = <T>(value: T): T =>
    JSON.parse(JSON.stringify(value), (_, each) =>
      typeof each === 'string' ? each.replaceAll(/[^, ]+/g, (word) => ids.get(word) ?? word) : each,
    );

  learn(Object.values(recording.given).flat(), Object.values(prepare(world)).flat());
  for (const { service, action, input, made } of recording.writes) {
    learn(made, madeBy(action, (cloud[service] as any)[action](translated(input))));
  }
  for (const service of translated(recording.services)) {
    cluster.put('services', service);
    // Has Kubernetes write its EndpointSlices.
    cluster.apply(service);
  }
  changeBackends(world);
  await clock.advance(recording.time - clock.now());
  return world;
}

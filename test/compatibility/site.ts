// What users bring themselves, and what no request to EC2 or ELB makes. Recordings rely on all of it: add, but do not change.
import type { FakeCloud } from '../../demo/world/cloud.ts';
import { launchNode, launchPod, type LaunchOptions, type Site } from '../../demo/world/fixtures.ts';

export const SETTINGS = { defaultTags: { env: 'test' } };

/** The start of the world in `stored.json`. */
export function prepare(site: Site) {
  const { cloud } = site;
  const ports = [{ name: 'web', containerPort: 8080 }];
  return {
    ...cloud.layout,
    instances: ['a', 'b', 'c'].map((name) => launchNode(site, { name, labels: { pool: name } }).instanceId),
    pods: ['pods', 'named', 'local'].map(
      (app) => launchPod(site, { name: app, labels: { app }, ports }).address,
    ),
    certificates: [cloud.addCertificate(), cloud.addCertificate()],
    elasticIp: cloud.addElasticIp(),
    ownGroup: cloud.addNodeGroup('own'),
  };
}

/** The changes to that world that the release had only queued when it was replaced. */
export function changeBackends(site: Site) {
  site.cluster.editNode('c', ({ metadata }) => (metadata.labels!.pool = 'a'));
  launchPod(site, { name: 'late', labels: { app: 'pods' } });
}

/** The steps that a situation is built from. Each returns the ids and addresses that it made. */
export const SITE_ACTIONS = {
  layout: ({ cloud: { layout } }: Site) => [
    layout.vpcId,
    layout.nodeGroupId,
    ...layout.privateSubnets,
    ...layout.publicSubnets,
  ],
  node: (site: Site, name: string) => [launchNode(site, { name }).instanceId],
  pod: (site: Site, options: LaunchOptions) => [launchPod(site, options).address],
  /** An instance that is no node. */
  machine: ({ cloud }: Site, groupIds: string[]) => [cloud.addInstance({ groupIds }).id],
  subnet: ({ cloud }: Site, subnet: Parameters<FakeCloud['addSubnet']>[0]) => [cloud.addSubnet(subnet).id],
  elasticIp: ({ cloud }: Site, id: string) => [cloud.addElasticIp(id)],
  deleteEksCluster: ({ cloud }: Site, name: string) => {
    cloud.eksClusters.delete(name);
    for (const { id } of cloud.instances.all()) cloud.terminateInstance(id);
    return [];
  },
};

// What users do to a Service, whoever serves it. Every history has these letters.
import { isBerthsAlone, migrantNamed } from '../stage/migrants.ts';

import { anyName as name, letter } from './letter.ts';

export const anyService = {
  delete: letter(4, { name }, ({ cluster }, it) => cluster.service(it.name) && cluster.delete(it.name)),
  'force delete': letter(4, { name }, ({ stage, life, cluster }, it) => {
    const [service, migrant] = [cluster.service(it.name), migrantNamed(stage, life, it.name)];
    if (!service) return;
    if (migrant && !isBerthsAlone(migrant)) migrant.isPeersOrphan = true;
    cluster.forceDelete(it.name);
  }),
  'move node port': letter(2, { name }, ({ stage, life, cluster }, it) => {
    const migrant = migrantNamed(stage, life, it.name);
    // The model of AWS Load Balancer Controller keeps a target group whose port has changed.
    if (migrant?.start.peer === 'controller' && !isBerthsAlone(migrant)) return false;
    const taken = JSON.stringify(cluster.services().map(({ spec }) => spec));
    let free = 30000 + Math.floor(stage.random() * 2000);
    while (taken.includes(String(free))) free++;
    const hasOne = cluster.service(it.name)?.spec.ports[0].nodePort;
    return hasOne && cluster.edit(it.name, ({ spec }) => (spec.ports[0].nodePort = free));
  }),
};

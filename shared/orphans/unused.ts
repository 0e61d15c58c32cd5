// What another controller made for a Service that still exists, and that the Service no longer uses.
import { type Balancer, balancersIn, type Resource, type ResourceSet } from '../model/resources.ts';
import type { Service } from '../model/service.ts';
import { isProviderName, providerName } from '../peers/cloud-provider.ts';
import { isServedByController } from '../peers/load-balancer-controller.ts';

/** AWS Load Balancer Controller also serves a Service of another type, if its annotation asks. */
export function mayWantLoadBalancer(service: Service): boolean {
  return service.spec.type === 'LoadBalancer' || isServedByController(service);
}

export function whyUnused(service: Service): string {
  if (!mayWantLoadBalancer(service)) return `is of type ${service.spec.type}`;
  return service.hostname
    ? `publishes another address, ${service.hostname}`
    : 'is a later one of the same name';
}

/** The set's resources that the Service does not use. Rules are left out: they go with the resource that they name. */
export function unusedBy(service: Service, { resources, users }: ResourceSet, all: Service[]): Resource[] {
  // Until a Service has its address, a controller may still be creating its resources.
  const settled = !!service.hostname || !mayWantLoadBalancer(service);
  const isPublished = (dnsName: string): boolean =>
    all.some(({ hostname }) => hostname?.toLowerCase() === dnsName);
  const spare = balancersIn(resources).filter(
    ({ name, dnsName }) =>
      (settled || (isProviderName(name) && name !== providerName(service.uid))) && !isPublished(dnsName),
  );
  const parts = resources.filter((part) => {
    if (part.kind === 'rule' || part.kind === 'load-balancer') return false;
    const carries = ({ id, securityGroups }: Balancer): boolean =>
      part.kind === 'target-group' ? part.loadBalancerArns.includes(id) : securityGroups.includes(part.id);
    const carriers = balancersIn([...resources, ...users]).filter(carries);
    return carriers.length === 0 ? settled : carriers.every((each) => spare.includes(each));
  });
  return [...spare, ...parts];
}

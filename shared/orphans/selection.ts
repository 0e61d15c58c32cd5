// What `berth sweep --only` selects. A name selects all of an object's resources, and an id selects one resource.
import { balancersIn, isBerths, ofKind, type Resource, type ResourceSet } from '../model/resources.ts';
import { typeOf } from './report.ts';

/** The name by which an operator selects a set: its object, or the security group of a shared set. */
export function selectorOf({ owner, resources }: ResourceSet): string {
  const last = resources.at(-1);
  return owner.object?.name ?? (last?.kind === 'rule' ? last.groupId : (last?.id ?? ''));
}

/**
 * Such as `nlb:k8s-shop-web-4715eb059c/50dc6c495c0c9188`. No object's name has a colon, so the type keeps a
 * Classic load balancer apart from an IngressGroup of the same name.
 */
export function selectorOfResource(resource: Resource): string {
  if (resource.kind !== 'rule') return `${typeOf(resource)}:${resource.id.split('/').slice(-2).join('/')}`;
  const { protocol, from, to, source } = resource.rule;
  const ports = protocol === '-1' ? 'all' : `${protocol}/${from === to ? from : `${from}-${to}`}`;
  return `rule:${resource.groupId}/${ports}/${source}`;
}

/** Whether `only` has the object's name, alone or after its kind, as in `Ingress:shop/web`. */
function names({ kind, name }: { kind: string; name: string }, only: string[]): boolean {
  return only.includes(name) || only.includes(`${kind}:${name}`);
}

export function namesService(name: string, only?: string[]): boolean {
  return !only || names({ kind: 'Service', name }, only);
}

/** The set's resources that may be deleted. Without `only`, that is all of them. */
export function selectedIn(set: ResourceSet, only?: string[]): Resource[] {
  const { object } = set.owner;
  if (!only || (object ? names(object, only) : only.includes(selectorOf(set)))) return set.resources;
  return set.resources.filter((each) => only.includes(selectorOfResource(each)));
}

/** A resource that is not selected, and that needs the selected ones to stay. berth's own sets only go whole. */
export function unselectedUser(set: ResourceSet, only?: string[]): Resource | undefined {
  const selected = selectedIn(set, only);
  const rest = set.resources.filter((each) => !selected.includes(each));
  if (isBerths(set)) return rest[0];
  const citing = ofKind('rule', rest).find(({ rule }) => selected.some(({ id }) => id === rule.source));
  return balancersIn(rest)[0] ?? citing;
}

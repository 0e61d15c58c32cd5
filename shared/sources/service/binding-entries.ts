import { pick, pickBy, uniq } from 'es-toolkit';
import { listSome, quote } from '../../core/text.ts';
import { about, type Diagnostic, type Diagnostics, diagnostic } from '../../model/diagnostic.ts';
import type { Service, ServicePort } from '../../model/kubernetes.ts';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import { isDeclared, type ParseContext, readAnnotations, wrongValue } from '../../annotations/read.ts';
import { askedRanges } from './source-ranges.ts';

/** One `port=target group` of the annotation. */
export interface BindingEntry {
  /** The Service ports that it means. TCP and UDP may share a number. */
  ports: [ServicePort, ...ServicePort[]];
  /** An ARN or a name. */
  group: string;
  nodeLabels?: string;
}

const { name: FIELD } = ANNOTATIONS.targetGroups;

export function namedTwice(group: string): Diagnostic {
  return about('InvalidValue', FIELD, `names the target group ${group} twice. A group serves one port.`);
}

export function readEntries({ service, values, errors }: ParseContext): BindingEntry[] {
  const { targetGroups = [], nodeLabels } = values;
  const all = service.spec.ports;
  const groups = targetGroups.map(({ group }) => group.toLowerCase());
  return targetGroups.flatMap(({ port: key, group }, index): BindingEntry[] => {
    if (groups.indexOf(group.toLowerCase()) < index) errors.push(namedTwice(group));
    const [first, ...others] = all.filter(({ name, port }) => name === key || String(port) === key);
    if (first) return [{ ports: [first, ...others], group, nodeLabels }];
    const known = uniq(all.flatMap(({ name, port }) => (name ? [String(port), name] : String(port))));
    const detail = `the Service has no port ${quote(key)}`;
    errors.push(wrongValue(FIELD, service.annotations[FIELD] ?? '', listSome(known, 20), detail));
    return [];
  });
}

/** The annotations that mean something without an NLB of berth's. */
const ABOUT_TARGETS = Object.values(
  pick(ANNOTATIONS, [
    'targetGroups',
    'nodeLabels',
    'multiCluster',
    'manageNodeRules',
    'sourceRanges',
    'retry',
  ]),
).map(({ name }) => name);

/** Reads a Service that has only bound target groups. What configures a load balancer gets one Warning. */
export function readBoundAlone(service: Service): Diagnostics & { entries?: BindingEntry[] } {
  const { annotations, spec } = service;
  const idle = Object.keys(annotations).filter((name) => isDeclared(name) && !ABOUT_TARGETS.includes(name));
  const read = readAnnotations(
    pickBy(annotations, (_, name) => !idle.includes(name)) as Service['annotations'],
  );
  const entries = read.errors.length === 0 ? readEntries({ service, ...read }) : undefined;
  askedRanges({ service, ...read });

  const fields = [
    ...idle.filter((name) => annotations[name]?.trim()).sort(),

    ...(spec.loadBalancerIP ? ['spec.loadBalancerIP'] : []),
  ];
  const message =
    `${listSome(fields, 20)} ${fields.length > 1 ? 'have' : 'has'} no effect beside ${FIELD}: ` +
    "the load balancer and the target groups are their owner's to configure.";
  const { errors, warnings } = read;
  if (fields.length > 0) warnings.push(diagnostic('NoEffect', message, fields[0]));
  return { errors, warnings, entries: errors.length === 0 ? entries : undefined };
}

import { omit, pick, uniq } from 'es-toolkit';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import { isDeclared, wrongValue } from '../../annotations/read.ts';
import { namedTwice } from '../../bindings/resolve.ts';
import { listSome, quote } from '../../core/text.ts';
import { diagnostic } from '../../model/diagnostic.ts';
import type { BoundGroupSpec } from '../../model/intent.ts';
import type { Service } from '../../model/service.ts';
import { type ParseContext, startParsing } from './parse-context.ts';
import { askedRanges } from './source-ranges.ts';

const { name: FIELD } = ANNOTATIONS.targetGroups;

/** One spec for each `port=target group` of the annotation. */
export function readBoundGroups({ service, workload, values, errors }: ParseContext): BoundGroupSpec[] {
  const { targetGroups = [], nodeLabels } = values;
  const all = service.spec.ports;
  const groups = targetGroups.map(({ group }) => group.toLowerCase());
  return targetGroups.flatMap(({ port: key, group }, index): BoundGroupSpec[] => {
    if (groups.indexOf(group.toLowerCase()) < index) errors.push(namedTwice(group));
    const [first, ...others] = all.filter(({ name, port }) => name === key || String(port) === key);
    if (first) return [{ source: 'bound', service: workload, ports: [first, ...others], group, nodeLabels }];
    const known = uniq(all.flatMap(({ name, port }) => (name ? [String(port), name] : String(port))));
    const detail = `the Service has no port ${quote(key)}`;
    errors.push(wrongValue(FIELD, service.annotations[FIELD] ?? '', listSome(known, 20), detail));
    return [];
  });
}

/** The annotations that also apply to a Service without an NLB of its own. */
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

/** Reads a Service that has only bound target groups. The annotations that configure a load balancer get one Warning. */
export function readBoundAlone(service: Service): ParseContext & { targetGroups: BoundGroupSpec[] } {
  const { annotations, spec } = service;
  const idle = Object.keys(annotations).filter((name) => isDeclared(name) && !ABOUT_TARGETS.includes(name));
  const read = startParsing(service, omit(annotations, idle));
  const targetGroups = read.errors.length === 0 ? readBoundGroups(read) : [];
  askedRanges(read);

  const fields = [
    ...idle.filter((name) => annotations[name]?.trim()).sort(),

    ...(spec.loadBalancerIP ? ['spec.loadBalancerIP'] : []),
  ];
  const message =
    `${listSome(fields, 20)} ${fields.length > 1 ? 'have' : 'has'} no effect beside ${FIELD}: ` +
    "the load balancer and the target groups are their owner's to configure.";
  if (fields.length > 0) read.warnings.push(diagnostic('NoEffect', message, fields[0], 'bound'));
  return { ...read, targetGroups };
}

export const KEEPS_OWN_NLB = diagnostic(
  'LeftAsItIs',
  `The Service keeps its own NLB and its hostname, beside the groups in ${FIELD}. ` +
    'To delete that NLB, change the type to NodePort or ClusterIP.',
  FIELD,
);

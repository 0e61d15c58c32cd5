import { compact } from 'es-toolkit';
import type { LocatedMessage } from '../../shared/commands/plan/manifests/read.ts';
import type {
  Field,
  Outline,
  PlanReport,
  ResourceChange,
  ServicePlan,
} from '../../shared/commands/plan/report.ts';
import { counted, printable } from '../../shared/core/text.ts';
import { describeDefault } from '../../shared/model/defaults.ts';
import { describeCheck, describeRef } from '../../shared/model/describe.ts';
import { paint, paragraph, type Screen, type Style } from './table.ts';

const VERDICTS: Record<ServicePlan['action'], [string, Style | undefined]> = {
  create: ['gets a new NLB', 'green'],
  change: ['changes in place', 'yellow'],
  delete: ['loses what berth made for it', 'red'],
  retain: ['leaves its NLB behind, without targets', 'yellow'],
  none: ['has no changes', undefined],
  refuse: ['is refused', 'red'],
  skip: ["is not berth's", undefined],
  accept: ['is valid', 'green'],
};

const SIGNS: Record<ResourceChange['action'], [Style, string]> = {
  create: ['green', '+'],
  change: ['yellow', '~'],
  delete: ['red', '-'],
};

/** A cluster may have thousands of targets. JSON lists them all. */
const MAX_TARGETS = 8;

function actionOf({ from, to }: Field): ResourceChange['action'] {
  if (from === undefined) return 'create';
  return to === undefined ? 'delete' : 'change';
}

function abridge(fields: Field[]): Field[] {
  const targets = (side: 'from' | 'to'): Field[] => {
    const all = fields.filter((field) => field.name === 'target' && field[side]);
    if (all.length <= MAX_TARGETS) return all;
    const rest = { name: 'target', [side]: `and ${all.length - MAX_TARGETS + 1} more` };
    return [...all.slice(0, MAX_TARGETS - 1), rest];
  };
  return [...fields.filter(({ name }) => name !== 'target'), ...targets('to'), ...targets('from')];
}

function changeLines(change: ResourceChange, screen: Screen): string[] {
  const sign = (action: ResourceChange['action']): string => paint(...SIGNS[action], screen);
  const fields = abridge(change.fields);
  const width = Math.max(...fields.map(({ name }) => name.length));
  const id = change.id?.startsWith('sg-') && change.id !== change.name ? ` (${change.id})` : '';
  return [
    `  ${sign(change.action)} ${printable(describeRef(change))}${id}`,
    ...fields.map((field) => {
      const values = [field.from, field.to].flatMap((value) => (value === undefined ? [] : value || '""'));
      return `      ${sign(actionOf(field))} ${printable(`${field.name.padEnd(width)} = ${values.join(' -> ')}`)}`;
    }),
  ];
}

function labelled(label: string, style: Style, text: string, screen: Screen): string {
  return paragraph(text, screen, { indent: 2 + label.length, lead: `  ${paint(style, label, screen)}` });
}

function outlineLines(outline: Outline, screen: Screen): string[] {
  const pairs = (values: object): string =>
    Object.entries(values)
      .map((pair) => pair.join('='))
      .join(', ');
  const rows = [
    ['NLB', `${outline.scheme}, ${outline.ipAddressType}, ${outline.targetType} targets`],
    ['admits', outline.sources.join(', ') || 'nobody'],
    ...outline.listeners.flatMap(({ protocol, port, backend, healthCheck, attributes }) => [
      [`${protocol}:${port}`, `${backend}, checked by ${describeCheck(healthCheck)}`],
      ['', pairs(attributes)],
    ]),
    ['attributes', pairs(outline.attributes)],
    ['tags', pairs(outline.tags)],
  ].filter(([, text]) => text);
  const width = Math.max(...rows.map(([label = '']) => label.length)) + 2;
  return rows.map(([label = '', text = '']) => labelled(label.padEnd(width), 'dim', text, screen));
}

function sourceOf({ file, line }: Partial<ServicePlan>, screen: Screen): string {
  return file ? ` ${paint('dim', printable(`(${file}:${line})`), screen)}` : '';
}

function serviceLines(plan: ServicePlan, screen: Screen): string[] {
  const [verdict, style] = VERDICTS[plan.action];

  const say = (label: string, colour: Style, all: LocatedMessage[]): string[] =>
    all.map(({ message, line }) =>
      labelled(`${label}: `, colour, line ? `${plan.file}:${line}: ${message}` : message, screen),
    );
  return [
    `${paint('bold', printable(plan.service), screen)} ${paint(style, verdict, screen)}${sourceOf(plan, screen)}`,
    ...plan.changes.flatMap((change) => changeLines(change, screen)),
    ...(plan.outline ? outlineLines(plan.outline, screen) : []),
    ...say('Default', 'dim', plan.defaults?.map((each) => ({ message: describeDefault(each) })) ?? []),
    ...say('Error', 'red', plan.errors),
    ...say('Warning', 'yellow', plan.warnings),
    ...say('Note', 'dim', plan.notes),
    ...say('Differs', 'cyan', plan.differences),
  ];
}

function conclusion({ offline, services, summary }: PlanReport): string {
  const having = (action: string): number => services.filter((each) => each.action === action).length;
  const tally: [number, string][] = [
    [having('accept'), 'valid'],
    [having('none'), 'unchanged'],
    [summary.refused, 'refused'],
    [having('skip'), offline ? 'not of type LoadBalancer' : "not berth's"],
  ];
  const parts = tally.filter(([number]) => number > 0).map((part) => part.join(' '));
  const changes =
    summary.create + summary.change + summary.delete > 0
      ? `Plan: ${summary.create} to create, ${summary.change} to change, ${summary.delete} to delete.`
      : 'No changes.';
  return compact([
    !offline && changes,
    parts.length > 0 && `Services: ${parts.join(', ')}.`,
    services.length === 0 && (offline ? 'The files hold no Service.' : 'There is no Service to plan for.'),
    summary.warnings > 0 && `${counted(summary.warnings, 'warning')}.`,
  ]).join(' ');
}

/** The other Services are only counted. */
function isWorthShowing({ action, warnings, notes }: ServicePlan): boolean {
  return (action !== 'none' && action !== 'skip') || warnings.length + notes.length > 0;
}

function passedOverLines({ passedOver, offline }: PlanReport, screen: Screen): string[] {
  const { listed = [], count = 0 } = passedOver ?? {};
  const rest = count - listed.length;
  const mayBeOurs = offline && listed.some(({ kind }) => kind === 'Gateway');
  return [
    `${paint('bold', 'Passed over', screen)}: berth does not read these, so they still need their own controller`,
    ...listed.map((each) => `  ${printable(`${each.kind} ${each.name}`)}${sourceOf(each, screen)}`),
    ...(rest > 0 ? [`  and ${rest} more`] : []),
    ...(mayBeOurs ? ["  To check a Gateway of berth's, give its GatewayClass with -f too."] : []),
  ];
}

export function renderReport(report: PlanReport, screen: Screen = process.stdout): string {
  // Joined at once, because a line takes far more memory until it is.
  const isAlone = report.services.length === 1;
  const blocks = report.services
    .filter((plan) => isWorthShowing(plan) || (isAlone && plan.defaults?.length))
    .map((plan) => serviceLines(plan, screen).join('\n'));
  if (report.cluster.length > 0) {
    const changes = report.cluster.flatMap((change) => changeLines(change, screen));
    blocks.push([paint('bold', 'Shared by all Services', screen), ...changes].join('\n'));
  }
  if (report.passedOver?.count) blocks.push(passedOverLines(report, screen).join('\n'));
  blocks.push(paint('bold', conclusion(report), screen));
  return `${blocks.join('\n\n')}\n`;
}

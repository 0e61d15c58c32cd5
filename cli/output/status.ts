import { worst } from '../../shared/commands/checks.ts';
import type { ClusterSummary } from '../../shared/commands/status/fleet.ts';
import type { ServiceReport } from '../../shared/commands/status/status.ts';
import { counted, listSome, printable } from '../../shared/core/text.ts';
import { fullName } from '../../shared/model/kubernetes.ts';
import { isRefusal } from '../../shared/model/status.ts';
import { MARKS } from './format.ts';
import { type Cell, paint, paragraph, type Screen, table } from './table.ts';
import { tree } from './tree.ts';

function pathCell({ obstacle, broken, checks }: ServiceReport): Cell {
  if (obstacle) return obstacle === 'unreadable' ? { text: '? unreadable', style: 'yellow' } : '-';

  if (broken) return { text: `✗ ${broken.check}`, style: 'red' };
  const [doubt] = worst(checks.filter(({ verdict }) => verdict === 'warn' || verdict === 'unknown'));
  return doubt ? { text: `${MARKS[doubt.verdict].text} ${doubt.name}`, style: 'yellow' } : MARKS.pass;
}

export function statusTable(reports: ServiceReport[], screen?: Screen): string {
  const rows = reports.map((report): Cell[] => {
    const { namespace, name, hostname = '<none>', scheme = '-', targets, condition = '<none>' } = report;
    const healthy = targets ? `${targets.healthy}/${targets.total}` : '-';
    const moving = report.handover && (report.handover.verb === 'adopt' ? 'Adopting' : 'HandingBack');
    const reason = moving ?? (report.obstacle === 'leaving' ? 'Terminating' : condition);
    const style = reason === 'Serving' ? undefined : isRefusal(reason) ? 'red' : 'yellow';
    return [namespace, name, scheme, healthy, { text: reason, style }, pathCell(report), hostname];
  });
  return table(['NAMESPACE', 'NAME', 'SCHEME', 'HEALTHY', 'CONDITION', 'PATH', 'HOSTNAME'], rows, screen);
}

export function statusTree({ path, advice, broken }: ServiceReport, screen: Screen = process.stdout): string {
  const notes = [
    ...advice.map((text) => paragraph(`Advice: ${text}`, screen)),
    ...(broken ? [paint('bold', printable(`Broken at: ${broken.name}`), screen)] : []),
  ];
  return [tree(path, screen), ...(notes.length > 0 ? ['', ...notes] : [])].join('\n');
}

export function resultTable(services: ServiceReport[]): string {
  const rows = services.flatMap((report): Cell[][] => {
    const service = fullName(report);
    const notable = report.checks.filter(({ verdict }) => verdict !== 'pass' && verdict !== 'skip');
    const { healthy = 0, total = 0 } = report.targets ?? {};
    return notable.length === 0
      ? [[MARKS.pass, service, 'all', `Served by ${healthy} of ${counted(total, 'target')}.`]]
      : notable.map(({ verdict, name, message }) => [MARKS[verdict], service, name, message]);
  });
  return table(['', 'SERVICE', 'CHECK', 'RESULT'], rows);
}

function stateCell({ state, broken = [], message }: ClusterSummary): Cell {
  switch (state) {
    case 'served':
      return MARKS.pass;
    case 'broken':
      return { text: `✗ ${listSome(broken, 3)}`, style: 'red' };
    case 'unreadable':
      return { text: `? ${message}`, style: 'yellow' };
    case 'skipped':
      return { text: `- ${message}`, style: 'dim' };
  }
}

export function clustersTable(clusters: ClusterSummary[], screen?: Screen): string {
  const rows = clusters.map((each): Cell[] => {
    const { context, cluster = '-', region = '-', version = '-', services } = each;
    return [
      context,
      cluster,
      region,
      version,
      services ? `${services.served}/${services.total}` : '-',
      stateCell(each),
    ];
  });
  return table(['CONTEXT', 'CLUSTER', 'REGION', 'STACK', 'SERVED', 'STATE'], rows, screen);
}

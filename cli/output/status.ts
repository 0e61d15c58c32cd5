import { counted, printable } from '../../shared/core/text.ts';
import type { ServiceReport } from '../../shared/diagnose/status.ts';
import { fullName } from '../../shared/model/service.ts';
import { MARKS } from './format.ts';
import { type Cell, paint, type Screen, table, wrap } from './table.ts';
import { tree } from './tree.ts';

function pathCell({ obstacle, broken, checks }: ServiceReport): Cell {
  if (obstacle) return obstacle === 'unreadable' ? { text: '? unreadable', style: 'yellow' } : '-';

  if (broken) return { text: `✗ ${broken.check}`, style: 'red' };
  const doubt =
    checks.find(({ verdict }) => verdict === 'warn') ?? checks.find(({ verdict }) => verdict === 'unknown');
  return doubt
    ? { text: `${doubt.verdict === 'warn' ? '!' : '?'} ${doubt.name}`, style: 'yellow' }
    : { text: '✓', style: 'green' };
}

export function statusTable(reports: ServiceReport[], screen?: Screen): string {
  const rows = reports.map((report): Cell[] => {
    const {
      namespace,
      name,
      hostname = '<none>',
      scheme = '-',
      targets,
      condition = '<none>',
      obstacle,
    } = report;
    const healthy = targets ? `${targets.healthy}/${targets.total}` : '-';
    const reason = obstacle === 'leaving' ? 'Terminating' : condition;
    const style =
      reason === 'Serving' ? undefined : reason === 'Blocked' || reason === 'Invalid' ? 'red' : 'yellow';
    return [namespace, name, scheme, healthy, { text: reason, style }, pathCell(report), hostname];
  });
  return table(['NAMESPACE', 'NAME', 'SCHEME', 'HEALTHY', 'CONDITION', 'PATH', 'HOSTNAME'], rows, screen);
}

export function statusTree({ path, advice, broken }: ServiceReport, screen: Screen = process.stdout): string {
  const columns = (screen.isTTY && screen.columns) || Infinity;

  const notes = [
    ...advice.flatMap((text) => wrap(printable(`Advice: ${text}`), columns)),
    ...(broken ? [paint('bold', printable(`Broken at: ${broken.name}`), screen)] : []),
  ];
  return [tree(path, screen), ...(notes.length > 0 ? ['', ...notes] : [])].join('\n');
}

export function resultTable(services: ServiceReport[]): string {
  const rows = services.flatMap((report): Cell[][] => {
    const remarks = report.checks.filter(({ verdict }) => verdict !== 'pass' && verdict !== 'skip');
    const { healthy = 0, total = 0 } = report.targets ?? {};
    const served = [
      MARKS.pass,
      fullName(report),
      'all',
      `Served by ${healthy} of ${counted(total, 'target')}.`,
    ];
    return remarks.length === 0
      ? [served]
      : remarks.map(({ verdict, name, message }) => [MARKS[verdict], fullName(report), name, message]);
  });
  return table(['', 'SERVICE', 'CHECK', 'RESULT'], rows);
}

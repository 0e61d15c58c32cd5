import { groupBy } from 'es-toolkit';
import type { PathNode } from '../../shared/commands/checks.ts';
import { printable } from '../../shared/core/text.ts';
import { MARKS } from './format.ts';
import { paint, type Screen, widthOf, wrap } from './table.ts';

const MOST_ALIKE = 6;
const NARROWEST = 30;

/** Of many targets in the same state, a few stand for all. */
function folded(nodes: PathNode[]): PathNode[] {
  const alike = groupBy(nodes, ({ check, message }, index) =>
    check === 'health' ? `: ${message}` : `#${index}`,
  );
  return Object.values(alike).flatMap((all) => {
    const last = all[MOST_ALIKE - 1];
    if (!last || all.length === MOST_ALIKE) return all;
    return [...all.slice(0, MOST_ALIKE - 1), { ...last, name: `${all.length - MOST_ALIKE + 1} more` }];
  });
}

/** Draws a path. On a terminal a long message wraps inside its branch. */
export function tree(root: PathNode, screen: Screen = process.stdout): string {
  const draw = (node: PathNode, branch: string, trunk: string): string[] => {
    const { text: mark, style } = MARKS[node.verdict];
    const width = Math.max(NARROWEST, widthOf(screen) - trunk.length - 3);
    const [first = '', ...rest] = wrap(printable(`${node.name}: ${node.message}`), width).map((line) =>
      paint(node.verdict === 'pass' ? undefined : style, line, screen),
    );
    const next = folded(node.next);
    const dim = (text: string): string => paint('dim', text, screen);
    return [
      `${dim(branch)}${paint(style, mark, screen)} ${first}`,
      ...rest.map((line) => dim(trunk + (next.length > 0 ? '│ ' : '  ')) + line),
      ...next.flatMap((each, index) =>
        index < next.length - 1
          ? draw(each, `${trunk}├─ `, `${trunk}│  `)
          : draw(each, `${trunk}└─ `, `${trunk}   `),
      ),
    ];
  };
  return draw(root, '', '').join('\n');
}

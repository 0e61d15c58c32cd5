import { snakeCase } from 'es-toolkit';
import type { Setting } from '../../shared/core/setting-types.ts';
import { MAX_NAME_LENGTH } from '../../shared/core/stack-names.ts';
import { RESERVED_TAG, TAG_CHARACTER } from '../../shared/core/user-tags.ts';
import { PROPS } from '../props.ts';
import { Block, raw } from './hcl.ts';
import { descriptionOf, type InputName, inputsOf, MAX_TAGS_LENGTH, type Mode } from './inputs.ts';
import type { Value } from './values.ts';

export const variable = (input: string): string => `var.${snakeCase(input)}`;

/** True if an input is given, or a flag is true. With `is` false, the opposite. */
export function given(input: InputName, is = true): string {
  const { kind } = PROPS[input];
  if (kind === 'flag') return `${is ? '' : '!'}${variable(input)}`;
  return kind === 'list'
    ? `length(${variable(input)}) ${is ? '>' : '=='} 0`
    : `${variable(input)} ${is ? '!=' : '=='} null`;
}

const TYPES: Record<Setting['kind'], string> = {
  text: 'string',
  number: 'number',
  flag: 'bool',
  list: 'list(string)',
  tags: 'map(string)',
  ports: 'tuple([number, number])',
};

const matches = (pattern: string, value: string): string =>
  `can(regex(${JSON.stringify(pattern)}, ${value}))`;
const isWhole = (value: string, from: number, to: number): string =>
  `${value} >= ${from} && ${value} <= ${to} && floor(${value}) == ${value}`;

type Check = [condition: string, rule: string];

function checksOf(
  name: InputName,
  { kind, pattern, choices, min = 0, max, rule }: Setting,
  isOptional: boolean,
): Check[] {
  const value = variable(name);
  if (choices) {
    return [
      [
        `contains([${choices.map((each) => JSON.stringify(each)).join(', ')}], ${value})`,
        `be one of ${choices.join(', ')}`,
      ],
    ];
  }
  if (kind === 'number' && max) return [[isWhole(value, min, max), `be ${rule}`]];
  switch (kind) {
    case 'flag':
      return [];
    case 'list':
      return [[`alltrue([for item in ${value} : ${matches(`^(${pattern})$`, 'item')}])`, `be ${rule}`]];
    case 'ports':
      return [
        [
          `alltrue([for port in ${value} : ${isWhole('port', 1, 65_535)}]) && ${value}[0] <= ${value}[1]`,
          'be two ports, the lower first',
        ],
      ];
    case 'tags': {
      const all = (test: string): string => `alltrue([for key, value in ${value} : ${test}])`;
      const wellFormed = `${matches(`^${TAG_CHARACTER}{1,128}$`, 'key')} && ${matches(`^${TAG_CHARACTER}{0,256}$`, 'value')}`;
      return [
        [
          all(wellFormed),
          'have keys of 1 to 128 and values of at most 256 letters, digits, spaces or _.:/=+-@',
        ],
        [
          all(`!${matches(`(?i)^(${RESERVED_TAG})`, 'key')}`),
          'have no key that is reserved for AWS, berth or another controller',
        ],
        [
          `length(jsonencode(${value})) <= ${MAX_TAGS_LENGTH}`,
          `be at most ${MAX_TAGS_LENGTH} characters of JSON`,
        ],
      ];
    }
    case 'number':
    case 'text':
      return [
        [`${isOptional ? `${value} == null || ` : ''}${matches(`^(${pattern})$`, value)}`, `be ${rule}`],
      ];
  }
}

const LONGEST_WITHOUT_NAME = MAX_NAME_LENGTH - 'berth-'.length;

function crossChecksOf(name: InputName, { needs }: Setting): Check[] {
  if (needs) {
    return [[`${given(name, false)} || ${given(needs as InputName)}`, `go with ${snakeCase(needs)}`]];
  }
  if (name !== 'name') return [];
  return [
    [
      `${given(name)} || length(${variable('clusterName')}) <= ${LONGEST_WITHOUT_NAME}`,
      `be set, because cluster_name has over ${LONGEST_WITHOUT_NAME} characters`,
    ],
  ];
}

export function variablesOf(mode: Mode): Block[] {
  return inputsOf(mode).map(([name, input]) => {
    const fallback = (input.default ?? (input.kind === 'list' ? [] : undefined)) as Value;
    const isOptional = !input.required && fallback === undefined;
    const checks = [...checksOf(name, input, isOptional), ...crossChecksOf(name, input)];
    return new Block(`variable "${snakeCase(name)}"`, {
      description: descriptionOf(name),
      type: raw(TYPES[input.kind]),
      default: isOptional ? raw('null') : fallback,
      nullable: isOptional ? undefined : false,
      validations:
        checks.length === 0
          ? undefined
          : checks.map(
              ([condition, rule]) =>
                new Block('validation', {
                  condition: raw(condition),
                  error_message: `The variable ${snakeCase(name)} must ${rule}.`,
                }),
            ),
    });
  });
}

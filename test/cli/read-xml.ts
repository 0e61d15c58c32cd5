import { SaxesParser } from 'saxes';

/** The attributes of each element, by its name. A strict parser, which throws on XML that is not well formed. */
export function readXml(xml: string): Record<string, Record<string, string>[]> {
  const elements: Record<string, Record<string, string>[]> = {};
  const parser = new SaxesParser();
  parser.on('opentag', ({ name, attributes }) => void (elements[name] ??= []).push({ ...attributes }));
  parser.write(xml).close();
  return elements;
}

import { FatalError, messageOf, type ConfigProblem } from '../../sdk/index.ts'
import { asNewConnector, asObject, parseDocument, type NewConnector } from './documents.ts'
import { parseProperties } from './properties.ts'
import { lineAt, readTextFile } from './text-file.ts'

/** Says what is wrong, after the file's name and the line of the key, if the key is there. */
type Locate = (problem: ConfigProblem) => string

/** Puts `place` before whatever `read` throws. */
export function inFile<Result>(place: string, read: () => Result): Result {
  try {
    return read()
  } catch (error) {
    throw new FatalError(`${place}: ${messageOf(error)}`)
  }
}

/** Reads a JSON object or properties, as Connect's standalone mode does. */
export async function readFields(path: string): Promise<{ fields: Readonly<Record<string, unknown>>; locate: Locate }> {
  const text = await readTextFile(path)
  if (!/\.json$/i.test(path) && !/^\s*[{[]/.test(text)) {
    const { values, origins } = parseProperties(text, path)
    return { fields: values, locate: ({ key, message }) => `${origins.get(key) ?? path}: ${message}` }
  }
  const locate: Locate = ({ key, message }) => {
    const position = text.indexOf(JSON.stringify(key))
    return `${path}${position < 0 ? '' : `, line ${lineAt(text, position)}`}: ${message}`
  }
  return { fields: inFile(path, () => asObject(parseDocument(text), 'The file')), locate }
}

/** Reads what `POST /connectors` takes, or a bare config that holds its name. */
export async function readConnectorFile(path: string): Promise<NewConnector & { readonly locate: Locate }> {
  const { fields, locate } = await readFields(path)
  const name = typeof fields.name === 'string' ? fields.name.trim() : undefined
  const document = 'config' in fields ? fields : { name, config: { ...fields, name: name ?? '' } }
  return { ...inFile(path, () => asNewConnector(document)), locate }
}

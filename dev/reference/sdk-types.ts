import { join } from 'node:path'
import ts from 'typescript'

const ROOT = join(import.meta.dirname, '../..')
const ENTRY_POINTS = { 'penstock/sdk': 'sdk/index', 'penstock/sdk/testing': 'sdk/testing/index' }

export const SNAPSHOT_PATH = join(ROOT, 'test/compat/exported-types.snapshot.txt')

function compilerOptions(): ts.CompilerOptions {
  const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), (path) => ts.sys.readFile(path)) as {
    config: { compilerOptions: unknown }
  }
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, ROOT)
  return { ...options, emitDeclarationOnly: true, removeComments: true, typeRoots: [join(ROOT, 'node_modules/@types')] }
}

/** A program made of the declaration files that the package ships. They stay in memory. */
function shippedDeclarations(entryPaths: readonly string[]): ts.Program {
  const options = { ...compilerOptions(), outDir: join(ROOT, 'shipped') }
  const files = new Map<string, string>()
  const sources = entryPaths.map((path) => join(ROOT, `${path}.ts`))
  ts.createProgram(sources, options).emit(undefined, (path, text) => files.set(path, text))

  const host = ts.createCompilerHost(options)
  host.fileExists = (path) => files.has(path) || ts.sys.fileExists(path)
  host.directoryExists = (path) => path.startsWith(options.outDir) || ts.sys.directoryExists(path)
  host.readFile = (path) => files.get(path) ?? ts.sys.readFile(path)
  return ts.createProgram([...files.keys()], options, host)
}

/** The statements of the package that declare a symbol. */
function statementsOf(program: ts.Program, symbol: ts.Symbol): ts.Node[] {
  const isAlias = (symbol.flags & ts.SymbolFlags.Alias) !== 0
  return ((isAlias ? program.getTypeChecker().getAliasedSymbol(symbol) : symbol).declarations ?? [])
    .map((declaration) => (ts.isVariableDeclaration(declaration) ? declaration.parent.parent : declaration))
    .filter((node) => !ts.isSourceFile(node) && ts.isSourceFile(node.parent))
    .filter((node) => program.getRootFileNames().includes(node.getSourceFile().fileName))
}

/** The statements that declare what a node mentions. */
function mentionedIn(program: ts.Program, node: ts.Node): ts.Node[] {
  const symbol = ts.isIdentifier(node) ? program.getTypeChecker().getSymbolAtLocation(node) : undefined
  return symbol ? statementsOf(program, symbol) : node.getChildren().flatMap((child) => mentionedIn(program, child))
}

function textOf(statement: ts.Node): string {
  return statement
    .getText()
    .replace(/^(export )?(declare )?/, '')
    .replace(/import\("[^"]*"\)\./g, '')
}

/** Every declaration that a plugin can see, by name, so that neither comments nor the layout of files show in it. */
export function exportedTypes(): string {
  const program = shippedDeclarations(Object.values(ENTRY_POINTS))
  const checker = program.getTypeChecker()
  const exported = new Set<ts.Node>()
  const sections = Object.entries(ENTRY_POINTS).map(([specifier, path]) => {
    const file = program.getSourceFile(join(ROOT, 'shipped', `${path}.d.ts`))
    const module = file && checker.getSymbolAtLocation(file)
    if (!module) throw new Error(`${path}.ts gave no declarations`)
    const symbols = checker.getExportsOfModule(module).sort((a, b) => (a.name < b.name ? -1 : 1))
    const entries = symbols.map((symbol) => {
      const statements = statementsOf(program, symbol)
      for (const statement of statements) exported.add(statement)
      return [`// export ${symbol.name}`, ...statements.map(textOf)].join('\n')
    })
    return [`//// ${specifier}`, ...entries]
  })

  const reached = new Set(exported)
  for (const statement of reached) for (const mentioned of mentionedIn(program, statement)) reached.add(mentioned)
  const implied = [...reached].filter((statement) => !exported.has(statement)).map(textOf)
  return `${[...sections.flat(), '//// Not exported, but part of the types above', ...implied.sort()].join('\n\n')}\n`
}

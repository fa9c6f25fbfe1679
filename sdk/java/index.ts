export { compileJavaPattern, type JavaPattern } from './pattern.ts'

package fuel

import "bytes"

// signature counts a function type's values.
type signature struct{ params, results uint64 }

// signatures holds the types of a module's functions. The sections that it reads have been checked,
// and an index that is out of range is left for wazero to refuse.
type signatures struct {
	types     []signature
	functions []uint64 // the type of each, imports first
	imports   uint64
	// vectors says that a function may hold a 128-bit value without declaring or computing one.
	vectors bool
}

func (s *signatures) read(sec section) {
	r := &reader{data: sec.body}
	switch sec.id {
	case sectionType:
		for range r.count() {
			r.byte()
			params, results := r.sized(), r.sized()
			s.types = append(s.types, signature{uint64(len(params)), uint64(len(results))})
			s.vectors = s.vectors || hasVector(params) || hasVector(results)
		}
	case sectionImport:
		s.imports = r.count()
		for range s.imports {
			r.sized()
			r.sized()
			r.byte()
			s.functions = append(s.functions, r.unsigned())
		}
	case sectionFunction:
		for range r.count() {
			s.functions = append(s.functions, r.unsigned())
		}
	case sectionGlobal:
		for range r.count() {
			s.vectors = hasVector(r.take(1)) || s.vectors
			r.byte()
			r.expression()
		}
	}
}

func hasVector(valueTypes []byte) bool { return bytes.IndexByte(valueTypes, typeVector) >= 0 }

func (s *signatures) ofType(index uint64) signature {
	if index >= uint64(len(s.types)) {
		return signature{}
	}
	return s.types[index]
}

func (s *signatures) ofFunction(index uint64) signature {
	if index >= uint64(len(s.functions)) {
		return signature{}
	}
	return s.ofType(s.functions[index])
}

;;; emacs.el --- Opens a file that Bob has reserved, and prints its diagnostics  -*- lexical-binding: t -*-

(find-file "src/a.rs")
;; Eglot leaves a buffer alone unless it has a major mode, and a bare Emacs has none for Rust.
(prog-mode)
(abcd-eglot)
;; In batch mode nothing starts Flymake by itself.
(with-timeout (60 (error "No diagnostics came"))
  (while (< (length (flymake-diagnostics)) 2)
    (flymake-start)
    (accept-process-output nil 0.1)))
(dolist (found (flymake-diagnostics))
  (message "%s" (flymake-diagnostic-text found)))

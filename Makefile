PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
QUICK := $(CURDIR)/_runs/quick

.PHONY: all book test reproduce notebooks clean

# Train a quick Table 1 from nothing, print it, and build the book.
all: $(INSTALLED)
	rm -rf "$(QUICK)" && mkdir -p "$(QUICK)"
	$(BIN)/papermill notebooks/table1.ipynb "$(QUICK)/table1.ipynb" --no-progress-bar \
		--stdout-file - -p profile quick -p recompute True -p out "$(QUICK)"
	$(BIN)/nkc reproduce table1 --profile quick --out "$(QUICK)"
	$(MAKE) --no-print-directory book

book: $(INSTALLED)
	$(BIN)/jupyter-book build . --all -n -W --keep-going -q
	@echo "The book is at $(CURDIR)/_build/html/index.html"

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest tests notebooks \
		--nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg
	$(MAKE) --no-print-directory book

# Retrain everything at full size into _runs/. It takes hours, and resumes if interrupted.
reproduce: $(INSTALLED)
	status=0; for name in table1 audit speed; do \
		$(BIN)/nkc reproduce $$name --profile paper || status=1; \
	done; exit $$status

# Run the notebooks again and store their outputs, after a change to code or stored runs.
notebooks: $(INSTALLED)
	$(BIN)/python notebooks/refresh.py notebooks/*.ipynb

clean:
	rm -rf _build

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock torch
	$(BIN)/pip install --quiet --constraint requirements.lock --editable ".[book,dask,formats,peers,test]"
	touch $@

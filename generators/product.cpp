#include "generators/product.h"

namespace quench {

using Halide::Expr;

Expr ProductTerms::as_factor(const Expr &element) const {
    if (product_.factor_type == Type::s8) return Halide::reinterpret<int8_t>(element ^ Halide::cast<uint8_t>(128));
    return Halide::cast(halide_type(product_.factor_type), element);
}

Expr ProductTerms::padding() { return as_factor(translate.value(product_.padding)); }

Expr ProductTerms::factor(const Expr &channel, const std::vector<Expr> &pixel) {
    Expr address = channel, inside = Halide::Internal::const_true();
    for (size_t i = 0; i < pixel.size(); i++) {
        if (!pixel[i].defined()) continue;
        const PixelAxis &axis = product_.pixels[i];
        Expr position = pixel[i] - translate(axis.window.pad);
        if (axis.is_padded) {
            const Expr last = translate(axis.input_extent - 1), within = position >= 0 && position <= last;
            inside = inside && (i == 0 ? Halide::likely(within) : within);
            position = Halide::clamp(i == 0 ? Halide::likely(position) : position, 0, last);
        }
        address += position * translate(axis.input_stride);
    }
    const Expr element = inputs_.operands[ProductSpec::input](address);
    return as_factor(select(inside, element, translate.value(product_.padding)));
}

Expr ProductTerms::weight(const Expr &channel, const Expr &place, const Expr &vector, const Expr &vectors,
                          const Expr &batch_offset) const {
    const int lanes = product_.lanes;
    const Expr address =
        product_.weights_pitch != 0
            ? vector * translate(product_.weights_pitch) + channel
            : ((channel / lanes * vectors + vector) * lanes + channel % lanes) * product_.group + place;
    const Expr stored = inputs_.operands[ProductSpec::weights](batch_offset + address);
    return product_.factor_type == Type::s16 ? Halide::cast<int16_t>(stored) : stored;
}

Expr ProductTerms::multiply(const Expr &factor, const Expr &weight) {
    return factor.type().is_float() ? factor * weight : Halide::cast<int32_t>(widening_mul(factor, weight));
}

} // namespace quench
